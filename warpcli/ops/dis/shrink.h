// The next level of a pyramid, at half the size. Through a shorter filter, a fine pattern would leave a moiré that
// moves in another way.
#include "include/stage.h"

struct Args {
  Tensor<const float> fine;
  Tensor<float> coarse;
  Extent extent;

  INLINE void at(int n, int y, int x) const {
    constexpr float BINOMIAL[] = {1, 5, 10, 10, 5, 1};
    const Grid<const float> from(fine, n);
    float sum = 0;
    UNROLL for (int j = 0; j < 6; ++j)
      UNROLL for (int i = 0; i < 6; ++i) sum += BINOMIAL[j] * BINOMIAL[i] * from.clamped(2 * y - 2 + j, 2 * x - 2 + i);
    Grid<float>(coarse, n)(y, x) = sum / (32 * 32);
  }
};

STAGE
