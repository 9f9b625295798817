// A frame as the finest level of its pyramid.
#include "include/stage.h"

struct Args {
  Tensor<const u8> frame;
  Tensor<float> level;
  Extent extent;

  INLINE void at(int n, int y, int x) const { Grid<float>(level, n)(y, x) = Grid<const u8>(frame, n)(y, x); }
};

STAGE
