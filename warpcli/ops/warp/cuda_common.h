// How the warp's GPU kernels read the flow and the image.
//
// Constants:
//   INDEX        int where offsets within a sample allow it, else i64
//   PAIRED_FLOW  u and v lie side by side, aligned
//   STEP         the distance between pixels if the rows are dense, else 0
#pragma once
#include "include/cuda.h"
#include "warp/sampling.h"

using Index = INDEX;

// One sample of a tensor, from some channel on.
template <class E, int KNOWN_STEP = STEP> struct Frame {
  E* data;
  Index stride_c, stride_y, stride_x;

  INLINE Frame(const Tensor<E>& tensor, int n, int c)
      : data(tensor.at(n, c, 0, 0)),
        stride_c(KNOWN_STEP > 1 ? 1 : tensor.stride_c),
        stride_y(tensor.stride_y),
        stride_x(KNOWN_STEP ? KNOWN_STEP : tensor.stride_x) {}

  INLINE E* at(int c, int y, int x) const { return data + c * stride_c + (y * stride_y + x * stride_x); }
};

template <class E> using FlowFrame = Frame<E, PAIRED_FLOW ? 2 : 0>;

INLINE Vector load_flow(const FlowFrame<const Real>& flow, int y, int x) {
  if constexpr (PAIRED_FLOW) return load_once<Vector>(flow.at(0, y, x));
  else return {load_once<Real>(flow.at(0, y, x)), load_once<Real>(flow.at(1, y, x))};
}
