// The slice's gradients at one pixel, for the CPU and the GPU alike.
//
// Constants, beside those of slicing.h: NEED_IMAGE, NEED_GUIDE, NEED_GRID.
#pragma once
#include "bilateral/slicing.h"

constexpr bool NEED_PIXELS = NEED_IMAGE || NEED_GUIDE;

// From that of the guide's depth in the grid. Outside the outer bins, the guide has no effect.
INLINE Real guide_gradient(Axis axis, Real depth, Real d_depth) {
  return depth > 0 && depth < axis.nodes - 1 ? d_depth * axis.span : 0;
}

// An image that is its own guide also gets the gradient of that.
INLINE T image_gradient(int i, Real d_in, Real d_guide) {
  return narrow<T>(GUIDE_IS_GIVEN ? d_in : d_in + Real(luma_weight(i)) * d_guide);
}

// A coefficient in the bins below and above the guide.
struct Bins { Real lower, upper; };

struct BackwardPixel : Pixel {
  Real grad[OUTPUTS];

  template <class Args> static INLINE BackwardPixel read(const Args& args, i64 n, int y, int x) {
    BackwardPixel pixel{Pixel::read(args, n, y, x)};
    EACH(o, OUTPUTS) pixel.grad[o] = widen(*args.grad.at(n, o, y, x));
    return pixel;
  }

  // The gradient of coefficient k, before it is shared among the eight nodes.
  INLINE Real d_coefficient(int k) const {
    return k % COLUMNS < INPUTS ? grad[k / COLUMNS] * in[k % COLUMNS] : grad[k / COLUMNS];
  }

  // Stores the gradients of the image and of the guide. `bins(k)` gives coefficient k's Bins.
  template <class Args, class Lookup>
  INLINE void store_gradients(const Args& args, i64 n, int y, int x, Cell z, Lookup bins) const {
    Real d_in[INPUTS] = {}, d_depth = 0;
    EACH(i, COLUMNS) {
      Real lower = 0, rise = 0;
      EACH(o, OUTPUTS) {
        const Bins coefficient = bins(o * COLUMNS + i);
        lower += grad[o] * coefficient.lower;
        rise += grad[o] * (coefficient.upper - coefficient.lower);
      }
      if (i < INPUTS) d_in[i] = lower + z.t * rise;
      d_depth += i < INPUTS ? rise * in[i] : rise;
    }
    const Real d_guide = guide_gradient(Axes(args).z, z.lower + z.t, d_depth);
    if (NEED_GUIDE) *args.d_guide.at(n, 0, y, x) = narrow<G>(d_guide);
    if (NEED_IMAGE) EACH(i, INPUTS) *args.d_image.at(n, i, y, x) = image_gradient(i, d_in[i], d_guide);
  }
};
