// The constraints on each pixel's vector, about where it leads now. One that leaves the frame has none.
#include "dis/energy.h"

constexpr float FLATTEST = 1;  // a slope's square, below which it is noise

struct Args {
  Tensor<const float> greys;
  Tensor<const float> flow;
  Tensor<float> constraints;
  Extent extent;

  INLINE void at(int n, int y, int x) const {
    const Grid<const float> first(greys, n), second(greys, 1 - n);
    const Vec vector = Grid<const Vec>(flow, n)(y, x), to = place(y, x) + vector;
    Constraints& out = Grid<Constraints>(constraints, n)(y, x);
    if (!second.covers(to)) {
      out = {};
      return;
    }
    const int left = floor_to_int(to.u) - 1, top = floor_to_int(to.v) - 1;
    const float s = to.u - left - 1, t = to.v - top - 1;
    float rows[4][3], mean[3][3], change[3][3];
    UNROLL for (int j = 0; j < 4; ++j)
      UNROLL for (int i = 0; i < 3; ++i)
        rows[j][i] = second.clamped(top + j, left + i) * (1 - s) + second.clamped(top + j, left + i + 1) * s;
    UNROLL for (int j = 0; j < 3; ++j)
      UNROLL for (int i = 0; i < 3; ++i) {
        const float a = first.clamped(y + j - 1, x + i - 1), b = rows[j][i] * (1 - t) + rows[j + 1][i] * t;
        mean[j][i] = (a + b) / 2, change[j][i] = b - a;
      }
    const auto constraint = [&](Vec slope, float error) {
      const float scale = 1 / root(slope.square() + FLATTEST);
      return Constraint{slope * scale, (error - slope.u * vector.u - slope.v * vector.v) * scale};
    };
    const float xx = mean[1][0] - 2 * mean[1][1] + mean[1][2], yy = mean[0][1] - 2 * mean[1][1] + mean[2][1];
    const float xy = (mean[0][0] - mean[0][2] - mean[2][0] + mean[2][2]) / 4;
    out = {constraint(Vec{mean[1][2] - mean[1][0], mean[2][1] - mean[0][1]} * 0.5f, change[1][1]),
           constraint({xx, xy}, (change[1][2] - change[1][0]) / 2),
           constraint({xy, yy}, (change[2][1] - change[0][1]) / 2)};
  }
};

STAGE
