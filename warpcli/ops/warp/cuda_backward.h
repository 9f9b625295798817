// What the warp's two GPU gradient kernels share.
//
// Constants, beside those of the headers: BORDER, NEED_IMAGE, NEED_FLOW.
#pragma once
#include "include/cuda_patch.h"
#include "include/sums.h"
#include "warp/sampling.h"

using Sum = Adder<Real>::Sum;
struct Args : BackwardArgs<Sum> { Lead lead; };
using Gradients = Pack<Real, GROUP>;

// Channels that a short group lacks get zero.
template <bool AS_WORD>
INLINE Gradients load_gradients(const Args& args, int n, int first, int channels, int y, int x) {
  const auto raw = load_group<AS_WORD>(Frame<const T, 0, INDEX>(args.grad, n), first, channels, y, x);
  Gradients gradients;
  UNROLL for (int c = 0; c < GROUP; ++c) gradients[c] = c < channels ? widen(raw[c]) : 0;
  return gradients;
}

// Adds one group's share of the flow's gradient.
template <bool AS_WORD>
INLINE void add_flow_gradient(Vector& sum, const ImageFrame<const T>& image, int first, int channels,
                              const Footprint& at, const Gradients& gradients) {
  Real dots[TAPS][TAPS] = {};
  UNROLL for (int j = 0; j < TAPS; ++j)
    UNROLL for (int i = 0; i < TAPS; ++i) {
      const auto tap = load_group<AS_WORD>(image, first, channels, at.y.index[j], at.x.index[i]);
      UNROLL for (int c = 0; c < GROUP; ++c) dots[j][i] += gradients[c] * widen(tap[c]);
    }
  const Vector share = at.flow_gradient(dots);
  sum = {sum.u + share.u, sum.v + share.v};
}
