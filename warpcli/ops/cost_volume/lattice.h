// The correlation's arguments and mathematics, for the CPU and the GPU alike.
//
// A pixel meets only those that lie a multiple of the dilation away. So a frame falls into dilation^2 lattices, each
// of which is correlated as a small frame of its own, with a dilation of 1. With d for a displacement, and p for a
// pixel of a lattice:
//
//   out[d, p]      = mean over c of  first[c, p]     * second[c, p + d]
//   d_first[c, p]  = sum over d of   grad[d, p]      * second[c, p + d] / C
//   d_second[c, p] = sum over d of   grad[-d, p + d] * first[c, p + d]  / C
//
// Both gradients are thus gathers: the other input, filtered by weights that each pixel has to itself. Those
// of d_second are called mirrored.
//
// Constants: PIXEL, and INDEX, which holds any offset within a sample.
#pragma once
#include "include/tensor.h"

using T = PIXEL;
using Real = RealOf<T>;
using Index = INDEX;

struct ForwardTensors {
  Tensor<const T> first, second;
  Tensor<T> out;
};

struct BackwardTensors {
  Tensor<const T> first, second, grad;
  Tensor<T> d_first, d_second;  // one may be absent
};

constexpr int ceil_div(int count, int size) { return (count + size - 1) / size; }
constexpr int round_up(int count, int size) { return ceil_div(count, size) * size; }

// Takes the lowest digit off a number whose digits each have a base of their own.
template <class Number> INLINE int take(Number& number, int base) {
  const int digit = number % base;
  number /= base;
  return digit;
}

// A lattice's sample, and its first pixel.
struct Phase {
  i64 n;
  int y, x;
};

template <class E> struct Lattice {
  E* data;
  int c, h, w;
  Index stride_c, stride_y, stride_x;

  INLINE Lattice(const Tensor<E>& tensor, Phase phase, int dilation)
      : data(tensor.at(phase.n, 0, phase.y, phase.x)),
        c(tensor.c),
        h(ceil_div(tensor.h - phase.y, dilation)),
        w(ceil_div(tensor.w - phase.x, dilation)),
        stride_c(tensor.stride_c),
        stride_y(tensor.stride_y * dilation),
        stride_x(tensor.stride_x * dilation) {}

  INLINE bool has(int y, int x) const { return within(y, h) && within(x, w); }
  INLINE Index offset(int c, int y, int x) const { return c * stride_c + y * stride_y + x * stride_x; }
  INLINE E* at(int c, int y, int x) const { return data + offset(c, y, x); }
};
