// The next level of a pyramid: half the size, through the filter 1 3 3 1.
#include "include/stage.h"

struct Args {
  Tensor<const float> fine;
  Tensor<float> coarse;
  Extent extent;

  INLINE void at(int n, int y, int x) const {
    const Grid<const float> from(fine, n);
    float sum = 0;
    UNROLL for (int j = 0; j < 4; ++j)
      UNROLL for (int i = 0; i < 4; ++i)
        sum += (j % 3 ? 3 : 1) * (i % 3 ? 3 : 1) * from.clamped(2 * y - 1 + j, 2 * x - 1 + i);
    Grid<float>(coarse, n)(y, x) = sum / 64;
  }
};

STAGE
