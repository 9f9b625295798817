// The sums behind the warping error (Lai et al. 2018), for BAND pixels of a column: the squares of the differences
// between a frame and the next one warped onto it, and the count of pixels. Those that are occluded, or that lie on an
// edge of the motion, are left out.
//
// Constants: PIXEL, CHANNELS, BAND.
#include "include/stage.h"

struct Args {
  Tensor<const PIXEL> first, second;
  Tensor<const float> there, back;
  Tensor<double> sums;
  Extent extent;

  INLINE bool is_scored(int y, int x) const {
    const Grid<const Vec> flow(there);
    const Vec vector = flow(y, x);
    const bool lands = vector.u >= -x && vector.u <= flow.w - 1 - x && vector.v >= -y && vector.v <= flow.h - 1 - y;
    const float roughness = (flow.clamped(y, x + 1) - vector).square() + (flow.clamped(y + 1, x) - vector).square();
    return lands && roughness <= 0.01f * vector.square() + 0.002f &&
           agree(vector, Grid<const Vec>(back).bilinear(place(y, x) + vector));
  }

  // Of a pixel whose vector lands in the frame.
  INLINE float squares(int y, int x) const {
    const Vec vector = Grid<const Vec>(there)(y, x);
    const int dx = floor_to_int(vector.u), dy = floor_to_int(vector.v);
    const float s = vector.u - dx, t = vector.v - dy;
    const int left = x + dx, right = left + (s > 0), top = y + dy, bottom = top + (t > 0);
    float sum = 0;
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
      const auto row = [&](int j) {
        return widen(*second.at(0, c, j, left)) * (1 - s) + widen(*second.at(0, c, j, right)) * s;
      };
      sum += squared((row(top) * (1 - t) + row(bottom) * t - widen(*first.at(0, c, y, x))) * (1 / WHITE<PIXEL>));
    }
    return sum;
  }

  INLINE void at(int, int band, int x) const {
    double total = 0, count = 0;
    for (int y = band * BAND; y < least<i64>((band + 1) * BAND, first.h); ++y)
      if (is_scored(y, x))
        if (const float sum = squares(y, x); sum - sum == 0) total += sum, count += 1;
    *sums.at(0, 0, band, x) = total, *sums.at(0, 1, band, x) = count;
  }
};

STAGE
