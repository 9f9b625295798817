#include "tween/landing.h"

struct Args {
  Tensor<i64> landings;
  Extent extent;

  INLINE void at(int n, int y, int x) const { Grid<i64>(landings, n)(y, x) = NOTHING; }
};

STAGE
