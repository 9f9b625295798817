// The flow that the coarsest level starts from.
#include "include/stage.h"

struct Args {
  Tensor<float> flow;
  Extent extent;

  INLINE void at(int n, int y, int x) const { Grid<Vec>(flow, n)(y, x) = {}; }
};

STAGE
