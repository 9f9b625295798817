// Sums that many GPU threads add to.
//
// Floating-point atomics arrive in another order on every run, and so round differently. With
// FIXED_POINT the terms are scaled and rounded to integers first, whose sum has no order. The scale,
// one for each sample, is chosen by nn/sums.py so that no sum can overflow.
#pragma once
#include "include/cuda.h"

template <class Real> struct Adder {
  using Sum = Either<FIXED_POINT, u64, Real>;
  double scale;

  INLINE Adder(const Tensor<const double>& scales, int n) : scale(FIXED_POINT ? scales.data[n] : 1) {}

  INLINE Sum term(Real value) const { return FIXED_POINT ? Sum(__double2ll_rn(value * scale)) : Sum(value); }
  INLINE void add(Sum* address, Real value) const { atomicAdd(address, term(value)); }
};

// Adds to COUNT neighbouring sums in global memory, aligned as a whole. From sm_90 on, that is one atomic.
template <class Sum, int COUNT> INLINE void add_together(Sum* address, const Pack<Sum, COUNT>& terms) {
#if __CUDA_ARCH__ >= 900
  if constexpr (same<Sum, float> && COUNT == 4) {
    asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(address), "f"(terms[0]), "f"(terms[1]),
                 "f"(terms[2]), "f"(terms[3]));
  } else if constexpr (same<Sum, float> && COUNT == 2) {
    asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(address), "f"(terms[0]), "f"(terms[1]));
  } else
#endif
  {
    UNROLL for (int i = 0; i < COUNT; ++i) atomicAdd(address + i, terms[i]);
  }
}
