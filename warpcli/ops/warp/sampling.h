// The warp's arguments, for every kernel.
//
// Constants, beside those of the header: HAS_LEVELS, where the image is a plane of video.
#pragma once
#include "include/footprint.h"

struct ForwardArgs {
  Tensor<const T> image;
  Tensor<const Real> flow;
  Tensor<T> out;
  Border border;  // for the CPU; a GPU kernel is built for one border

  // One output value. `tap(j, i)` is the element in row j and column i of the footprint.
#if HAS_LEVELS
  i64 black, top;  // what stands in for 0, and the highest sample that the plane's bits hold
  template <class Tap> INLINE T sample(const Footprint& at, Tap tap) const {
    const Real zero = int(black);
    return narrow<T>(least(zero + at.blend([&](int j, int i) { return widen(tap(j, i)) - zero; }), Real(int(top))));
  }
#else
  template <class Tap> INLINE T sample(const Footprint& at, Tap tap) const {
    // The nearest element is moved as it is, so it may be a label that no float could hold.
    if constexpr (TAPS == nearest) return at.weight(0, 0) != 0 ? tap(0, 0) : T{};
    else return narrow<T>(at.blend([&](int j, int i) INLINE_LAMBDA { return widen(tap(j, i)); }));
  }
#endif
};

template <class Sum> struct BackwardArgs {
  Tensor<const T> image;
  Tensor<const Real> flow;
  Tensor<const T> grad;
  Tensor<Sum> d_image;
  Tensor<Real> d_flow;
  Tensor<const double> scale;  // see include/sums.h
  Border border;
};
