// A pixel's vector is the mean of those of the patches that cover it, each counted by how well it fits that pixel.
#include "dis/patch.h"

constexpr float LEAST_ERROR = 2, ERROR_OUTSIDE = 3;  // in levels of grey

struct Args {
  Tensor<const float> greys;
  Tensor<const float> matches;
  Tensor<float> flow;
  Extent extent;

  INLINE void at(int n, int y, int x) const {
    const Grid<const float> first(greys, n), second(greys, 1 - n);
    const Grid<const Match> patches(matches, n);
    const int last_row = (y + OVERHANG) / STRIDE, last_column = (x + OVERHANG) / STRIDE;
    Vec sum{};
    float total = 0;
    UNROLL for (int j = 0; j < PATCH / STRIDE; ++j)
      UNROLL for (int i = 0; i < PATCH / STRIDE; ++i) {
        const Match match = patches.clamped(last_row - j, last_column - i);
        const Vec to = place(y, x) + match.vector;
        const float error = second.covers(to) ? magnitude(second.bilinear(to) - first(y, x)) : ERROR_OUTSIDE;
        const float weight = 1 / squared(greatest(error, LEAST_ERROR));
        sum = sum + match.vector * weight, total += weight;
      }
    Grid<Vec>(flow, n)(y, x) = sum * (1 / total);
  }
};

STAGE
