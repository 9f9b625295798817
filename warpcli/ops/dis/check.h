// The vectors that the flow back confirms. All others become unknown.
#include "include/stage.h"

struct Args {
  Tensor<const float> flow;
  Tensor<float> trusted;
  Extent extent;

  INLINE void at(int n, int y, int x) const {
    const Grid<const Vec> there(flow, n), back(flow, 1 - n);
    const Vec vector = there(y, x), to = place(y, x) + vector;
    Grid<Vec>(trusted, n)(y, x) = back.covers(to) && agree(vector, back.bilinear(to)) ? vector : unknown();
  }
};

STAGE
