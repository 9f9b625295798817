// The warp's gradients on a CPU. A task is one row of one sample.
//
// A thread owns a band of rows of both gradients. It visits every output row that can reach its band
// and keeps the taps that do, so there are no atomics, and each sum is taken in the same order however
// many threads there are.
//
// Constants, beside those of the headers: NEED_IMAGE, NEED_FLOW.
#pragma once
#include "warp/cpu_common.h"

using Args = BackwardArgs<Real>;

struct Band {
  int top, bottom;
  INLINE bool holds(int y) const { return within(y - top, bottom - top); }
};

INLINE bool reaches(const Args& args, i64 n, int y, Band band) {
  const Real* vs = args.flow.at(n, 1, y, 0);
  int lowest = LARGEST_FLOW, highest = -LARGEST_FLOW;  // the least of many floats would not be vectorised
  each_element(args.flow.w, args.flow.stride_x, [&](int, i64 at) INLINE_LAMBDA {
    const int step = floor_to_int(is_known(vs[at]) ? vs[at] : 0);
    lowest = least(step, lowest), highest = greatest(step, highest);
  });
  const int last_row = args.flow.h - 1, top = y + lowest - 1, bottom = y + highest + 2;
  if (args.border == Border::reflect && ((top < 0 && -top >= band.top) || bottom - last_row > last_row - band.bottom))
    return true;
  return clamp(top, 0, last_row) < band.bottom && clamp(bottom, 0, last_row) >= band.top;
}

// Left to itself, a compiler fuses this in some loops and not in others, and the bands decide which loop takes a pixel.
INLINE void add_product(Real& sum, Real weight, Real gradient) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  sum = sizeof(Real) == sizeof(float) ? __builtin_fmaf(weight, gradient, sum) : __builtin_fma(weight, gradient, sum);
#else
  sum += weight * gradient;
#endif
}

INLINE void backward_pixel(const Args& args, i64 n, int y, int x, Band band, bool need_flow) {
  const Frame<const T, STEP> image(args.image, n);
  const Frame<const T, 0> grad(args.grad, n);
  const Frame<Real, STEP> d_image(args.d_image, n);
  const int channels = CHANNELS ? CHANNELS : args.image.c;
  with_footprint(args.flow, args.border, n, y, x, [&](const Footprint& at) INLINE_LAMBDA {
    if (need_flow) {
      Real dots[TAPS][TAPS] = {};
      for (int c = 0; TAPS != nearest && c < channels; ++c)
        UNROLL for (int j = 0; j < TAPS; ++j)
          UNROLL for (int i = 0; i < TAPS; ++i)
            dots[j][i] += widen(*grad.at(c, y, x)) * widen(*image.at(c, at.y.index[j], at.x.index[i]));
      const Vector d_flow = at.flow_gradient(dots);
      *args.d_flow.at(n, 0, y, x) = d_flow.u;
      *args.d_flow.at(n, 1, y, x) = d_flow.v;
    }
    UNROLL for (int j = 0; j < TAPS; ++j)
      UNROLL for (int i = 0; i < TAPS; ++i)
        if (NEED_IMAGE && band.holds(at.y.index[j]) && at.weight(j, i) != 0)
          for (int c = 0; c < channels; ++c)
            add_product(*d_image.at(c, at.y.index[j], at.x.index[i]), at.weight(j, i), widen(*grad.at(c, y, x)));
  });
}

// Calls `visit(n, y, band)` for each output row that the tasks need.
template <class Visit> INLINE void each_row(const Args& args, i64 first, i64 last, Visit visit) {
  const i64 height = args.image.h;
  for (i64 n = first / height; n * height < last; ++n) {
    const Band band{int(greatest(first - n * height, 0ll)), int(least(last - n * height, height))};
    for (int y = 0; y < height; ++y)
      if (band.holds(y) || (NEED_IMAGE && reaches(args, n, y, band))) visit(n, y, band);
  }
}
