// Each patch starts from the best of the coarser level's vectors at and about its centre, and descends.
#include "dis/patch.h"

constexpr float AROUND = 3;      // in the coarser level's pixels, which is beyond the blur of its motion edges
constexpr float LOYALTY = 0.9f;  // another vector must cost less than this share of its own

struct Args {
  Tensor<const float> greys;
  Tensor<const float> coarser;
  Tensor<float> matches;
  Extent extent;

  INLINE void at(int n, int row, int column) const {
    const Patch patch(greys, n, row, column);
    const Grid<const Vec> flow(coarser, n);
    const Vec centre = patch.centre() * 0.5f - Vec{0.25f, 0.25f}, own = flow.bilinear(centre) * 2;
    Match best{own, patch.compare(own) * LOYALTY - NOISE};
    for (int k = 0; k < 4 && !patch.leaves(own); ++k) {
      const Vec other = flow.nearest(centre + Vec{k & 1 ? 1.f : -1.f, k & 2 ? 1.f : -1.f} * AROUND) * 2;
      if ((other - own).square() < 1) continue;
      const float cost = patch.compare(other) + patch.toll(own, other);
      if (cost < best.cost) best = {other, cost};
    }
    Grid<Match>(matches, n)(row, column) = patch.descend(best.vector);
  }
};

STAGE
