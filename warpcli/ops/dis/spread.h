// Each patch tries the vectors of the patches at a distance, as PatchMatch does on a GPU, and descends from the best.
#include "dis/patch.h"

constexpr float LOYALTY = 0.95f;  // another vector must cost less than this share of its own
constexpr float ALIKE = 0.1f;     // one that is nearer is not tried; in pixels, squared

struct Args {
  Tensor<const float> greys;
  Tensor<const float> before;
  Tensor<float> after;
  i64 distance;  // in patches
  Extent extent;

  INLINE void at(int n, int row, int column) const {
    const Patch patch(greys, n, row, column);
    const Grid<const Match> matches(before, n);
    const Match own = matches(row, column);
    Match best{own.vector, own.cost * LOYALTY - NOISE / 10};
    bool has_moved = false;
    for (int k = 0; k < 4; ++k) {
      const int step = k & 1 ? distance : -distance;
      const Vec other = matches.clamped(row + (k & 2 ? step : 0), column + (k & 2 ? 0 : step)).vector;
      if ((other - own.vector).square() < ALIKE) continue;
      const float cost = patch.compare(other) + patch.toll(own.vector, other);
      if (cost < best.cost) best = {other, cost}, has_moved = true;
    }
    Grid<Match>(after, n)(row, column) = has_moved ? patch.descend(best.vector) : own;
  }
};

STAGE
