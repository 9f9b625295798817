// How the warp's GPU kernels read the flow and the image.
//
// Constants:
//   INDEX        int where offsets within a sample allow it, else i64
//   PAIRED_FLOW  u and v lie side by side, aligned
//   STEP         the distance between pixels if the rows are dense, else 0
#pragma once
#include "include/cuda.h"
#include "warp/sampling.h"

template <class E> using ImageFrame = Frame<E, STEP, INDEX>;
template <class E> using FlowFrame = Frame<E, PAIRED_FLOW ? 2 : 0, INDEX>;

INLINE Vector load_flow(const FlowFrame<const Real>& flow, int y, int x) {
  if constexpr (PAIRED_FLOW) return load_once<Vector>(flow.at(0, y, x));
  else return {load_once<Real>(flow.at(0, y, x)), load_once<Real>(flow.at(1, y, x))};
}

// COUNT channels of one pixel: one word with AS_WORD, else one by one. Past `channels`, the last repeats.
template <int COUNT, bool AS_WORD, class Image>
INLINE Pack<T, COUNT> load_channels(const Image& image, int first, int channels, int y, int x) {
  if constexpr (AS_WORD) {
    return load<Pack<T, COUNT>>(image.at(first, y, x));
  } else {
    Pack<T, COUNT> group;
    UNROLL for (int c = 0; c < COUNT; ++c) group[c] = load<T>(image.at(first + least(c, channels - 1), y, x));
    return group;
  }
}
