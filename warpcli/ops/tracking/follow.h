// A track is the flow from a frame to a distant one. This makes a frame's track from its neighbour's, as
// `there + warp(track, there)`. A pixel loses its track where the flow back does not confirm its step.
#include "include/stage.h"

constexpr float APART = 2;  // tracks that differ by more than this belong to different things, in pixels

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
    if ((tap - nearest).norm() <= APART * APART) sum = sum + (tap - nearest) * weight, total += weight;
  }
  return nearest + sum * (1 / total);
}

struct Args {
  Tensor<const float> there, back, track;
  Tensor<float> out;
  Extent extent;

  INLINE void at(int n, int y, int x) const {
    const Grid<const Vec> tracks(track);
    const Vec step = Grid<const Vec>(there)(y, x), to = place(y, x) + step;
    const bool is_seen = tracks.covers(to) && agree(step, on_one_side(back, to));
    const Vec whole = step + on_one_side(tracks, to);
    Grid<Vec>(out, n)(y, x) = is_seen && tracks.covers(place(y, x) + whole) ? whole : unknown();
  }
};

STAGE
