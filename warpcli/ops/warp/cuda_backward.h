// What the warp's two GPU gradient kernels share.
//
// Constants, beside those of the headers: BORDER, NEED_IMAGE, NEED_FLOW.
#pragma once
#include "include/cuda_patch.h"
#include "include/sums.h"
#include "warp/sampling.h"

using Sum = Adder<Real>::Sum;
using Gradients = Pack<Real, GROUP>;

// Channels that a short group lacks get zero.
INLINE Gradients load_gradients(const BackwardArgs<Sum>& args, int n, int first, int size, int y, int x) {
  const auto raw = load_group(Planes<const T>(args.grad, n, first), size, y, x);
  Gradients gradients;
  UNROLL for (int c = 0; c < GROUP; ++c) gradients[c] = c < size ? widen(raw[c]) : 0;
  return gradients;
}

// Adds one group's share of the flow's gradient. The image starts at that group.
INLINE void add_flow_gradient(Vector& sum, const ImageFrame<const T>& image, int size, const Footprint& at,
                              const Gradients& gradients) {
  const Taps<T> taps(image, size, at);
  Real dots[TAPS][TAPS] = {};
  UNROLL for (int j = 0; j < TAPS; ++j)
    UNROLL for (int i = 0; i < TAPS; ++i)
      UNROLL for (int c = 0; c < GROUP; ++c) dots[j][i] += gradients[c] * widen(taps.groups[j][i][c]);
  const Vector share = at.flow_gradient(dots);
  sum = {sum.u + share.u, sum.v + share.v};
}
