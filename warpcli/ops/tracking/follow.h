// A track is the flow from a frame to a distant one. This makes a frame's track from its neighbour's, as
// `there + warp(track, there)`. A pixel loses its track where the flow back does not confirm its step.
// But where a frame is plain, two ESTIMATED flows disagree by chance, so there the pixel must also look different.
#include "include/stage.h"

constexpr float APART = 2;  // tracks that differ by more than this belong to different things, in pixels
constexpr int AROUND = 3;
constexpr float ALIKE = 12;  // in levels of grey

// Bilinear, among the taps that lie on the same thing as the nearest. So an edge is neither smeared nor worn away.
INLINE Vec on_one_side(Grid<const Vec> field, Vec position) {
  const Vec to = field.inside(position), nearest = field.under(to);
  if (!nearest.is_known()) return unknown();
  const int x = int(to.u), y = int(to.v);
  Vec sum{};
  float total = 0;
  UNROLL for (int k = 0; k < 4; ++k) {
    const Vec tap = field.clamped(y + k / 2, x + k % 2);
    const float weight = (k % 2 ? to.u - x : 1 - (to.u - x)) * (k / 2 ? to.v - y : 1 - (to.v - y));
    if ((tap - nearest).square() <= APART * APART) sum = sum + (tap - nearest) * weight, total += weight;
  }
  return nearest + sum * (1 / total);
}

// Estimated flows leave crumbs of a moving thing behind it, and cracks in it. A crumb has fewer known neighbours than
// a corner has, and is dropped. A crack has like tracks on two opposite sides, and takes their mean.
INLINE Vec tidied(Grid<const Vec> tracks, Vec position) {
  const Vec own = on_one_side(tracks, position);
  Vec sum{};
  int known = 0, bridges = 0;
  UNROLL for (int k = 0; k < 4; ++k) {
    const Vec offset = place(k / 3 - 1, k % 3 - 1) * AROUND;
    const Vec one = tracks.nearest(position + offset), opposite = tracks.nearest(position - offset);
    known += one.is_known() + opposite.is_known();
    if ((one - opposite).square() <= squared(APART / 2)) sum = sum + one + opposite, ++bridges;
  }
  if (own.is_known()) return known >= 3 ? own : unknown();
  return bridges >= 2 ? sum * (0.5f / bridges) : unknown();
}

struct Args {
  Tensor<const u8> own, other;  // the greys of the frame and of its neighbour
  Tensor<const float> there, back, track;
  Tensor<float> out;
  Extent extent;

  // Whether the pixel and those about it look the same after a step.
  INLINE bool looks_alike(Vec here, Vec step) const {
    const Grid<const u8> ours(own), theirs(other);
    float worst = 0;
    UNROLL for (int k = 0; k < 9; ++k) {
      const Vec near = here + place(k / 3 - 1, k % 3 - 1) * AROUND;
      worst = greatest(worst, magnitude(theirs.bilinear(near + step) - ours.nearest(near)));
    }
    return worst <= ALIKE;
  }

  INLINE void at(int n, int y, int x) const {
    const Grid<const Vec> tracks(track);
    const Vec here = place(y, x), step = Grid<const Vec>(there)(y, x), to = here + step;
    const bool is_seen = agree(step, on_one_side(back, to)) || (ESTIMATED && looks_alike(here, step));
    const Vec whole = step + (ESTIMATED ? tidied(tracks, to) : on_one_side(tracks, to));
    Grid<Vec>(out, n)(y, x) = is_seen && tracks.covers(to) && tracks.covers(here + whole) ? whole : unknown();
  }
};

STAGE
