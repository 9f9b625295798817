// The last level's flow at the size of the frames.
#include "include/stage.h"

struct Args {
  Tensor<const float> level;
  Tensor<float> flow;
  i64 scale;
  Extent extent;

  INLINE void at(int n, int y, int x) const {
    const Vec half{0.5f, 0.5f}, there = (place(y, x) + half) * (1.f / scale) - half;
    Grid<Vec>(flow, n)(y, x) = Grid<const Vec>(level, n).bilinear(there) * scale;
  }
};

STAGE
