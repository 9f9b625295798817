// A patch takes the best that its scan found, if that is much better than what it has.
#include "dis/patch.h"

// Among a thousand vectors, some match by chance. So a find must cost less than these shares:
constexpr float GAIN = 0.5f;  // of what the patch has
constexpr float FIT = 0.3f;   // and of its contrast
constexpr float TOLLS = 2;    // it also pays more than a neighbour's vector does

struct Args {
  Tensor<const float> greys;
  Tensor<const float> finds;
  Tensor<float> matches;
  Extent extent;

  INLINE void at(int n, int row, int column) const {
    Match &own = Grid<Match>(matches, n)(row, column), best = own;
    for (int line = 2 * REACH * row; line < 2 * REACH * (row + 1); ++line)
      if (const Match found = Grid<const Match>(finds, n)(line, column); found.cost < best.cost) best = found;
    if (best.cost == own.cost) return;
    const Patch patch(greys, n, row, column);
    best = patch.descend(best.vector);
    const float cost = best.cost + NOISE + TOLLS * patch.toll(own.vector, best.vector);
    if (cost < GAIN * own.cost && best.cost < FIT * patch.contrast) own = best;
  }
};

STAGE
