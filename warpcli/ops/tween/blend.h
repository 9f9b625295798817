// Makes the frame in between, or one plane of it. Each flow has left a vector at each pixel, or a hole. Both frames are
// sampled along both vectors, and a frame counts for little where it shows something that moves in another way.
//
// Constants: those of mix.h, and STEP_X and STEP_Y (the pixels that share a sample of the plane).
#include "tween/landing.h"
#include "tween/mix.h"

constexpr float SAME = 0.5f;          // vectors as near as this count as one, in pixels
constexpr float SURE = 4;             // the doubt at which a vector is half believed
constexpr float LEAST_SHARE = 1e-3f;  // of a frame that does not show a pixel
constexpr int NEIGHBOURS = 8;
// A sure vector halves a frame's share if it differs by OTHER pixels, or, in squares, by OTHER_SHARE of the motion.
constexpr float OTHER = 2, OTHER_SHARE = 0.02f;

// The motions that a pixel may have, from the first frame to the second. Most pixels have one, and sample only that.
struct Votes {
  Vec vectors[2 + NEIGHBOURS];
  int count = 1, for_first = 1;

  INLINE explicit Votes(Vec first) { vectors[0] = first; }

  INLINE void add(Vec vector) {
    if ((vector - vectors[0]).square() < SAME * SAME) ++for_first;
    else vectors[count++] = vector;
  }
};

// What is known of one of the two frames.
struct Side {
  Tensor<const T> frame;
  Tensor<const float> flow;
  Tensor<const u8> standings;

  // How well it shows the thing that is at `position` in it if that moves by `vector`.
  INLINE float visibility(Vec position, Vec vector) const {
    const Grid<const Vec> own(flow);
    if (!own.covers(position)) return LEAST_SHARE;
    const Vec found = own.under(position);
    const float miss = (found - vector).square();
    if (miss < SAME * SAME || !found.is_known()) return 1;
    const float doubt = Grid<const Standing>(standings).under(position).doubt;
    const float allowed = squared((squared(OTHER) + OTHER_SHARE * vector.square()) * (1 + squared(doubt / SURE)));
    return greatest(allowed / (allowed + squared(miss)), LEAST_SHARE);
  }
};

// Where a flow spreads, it leaves gaps of one pixel. Those are not holes.
INLINE i64 landing_at(Grid<const i64> landings, int y, int x) {
  if (landings(y, x) != NOTHING) return landings(y, x);
  const auto across = [&](int dy, int dx) {
    const i64 before = landings.clamped(y - dy, x - dx), after = landings.clamped(y + dy, x + dx);
    return greatest(before, after) == NOTHING ? NOTHING : least(before, after);
  };
  return least(least(across(0, 1), across(1, 0)), across(1, 1));
}

struct Args {
  Side first, second;
  Tensor<const i64> landings;
  Tensor<T> out;
  i64 phase, top;
  Extent extent;

  // The vector from the first frame to the second, of a pixel that neither flow reaches.
  INLINE Vec guess(int y, int x) const {
    const Vec forward = Grid<const Vec>(first.flow)(y, x), backward = Grid<const Vec>(second.flow)(y, x) * -1;
    if (forward.is_known() && backward.is_known()) return (forward + backward) * 0.5f;
    return forward.is_known() ? forward : backward.is_known() ? backward : Vec{};
  }

  INLINE Votes votes_at(int y, int x) const {
    const i64 forward = landing_at({landings, 0}, y, x), backward = landing_at({landings, 1}, y, x);
    const Vec ours = forward != NOTHING ? unpack(forward) : backward != NOTHING ? unpack(backward) * -1 : guess(y, x);
    const Vec theirs = backward != NOTHING ? unpack(backward) * -1 : ours;
    Votes votes((ours - theirs).square() < SAME * SAME ? (ours + theirs) * 0.5f : ours);
    votes.add(theirs);
    // Among doubtful vectors, chance decides which lands in front, and that would speckle the edges of moving things.
    if (is_doubtful(forward) && is_doubtful(backward))
      UNROLL for (int k = 0; k < NEIGHBOURS; ++k) {
        constexpr int RING[] = {0, 2, 2, 2, 0, -2, -2, -2};
        const i64 beside = Grid<const i64>(landings, k % 2).clamped(y + RING[k], x + RING[(k + 2) % NEIGHBOURS]);
        if (beside != NOTHING && is_doubtful(beside)) votes.add(unpack(beside) * (k % 2 ? -1 : 1));
      }
    return votes;
  }

  INLINE void at(int, int row, int column) const {
    const Vec here = place(row * STEP_Y, column * STEP_X);
    const Votes votes = votes_at(row * STEP_Y, column * STEP_X);
    const float t = phase / PHASES;
    Mix mix;
    for (int k = 0; k < votes.count; ++k) {
      const Vec vector = votes.vectors[k], in_plane{vector.u / STEP_X, vector.v / STEP_Y};
      const float weight = k ? 1 : votes.for_first;
      const float before = weight * (1 - t) * first.visibility(here - vector * t, vector);
      const float after = weight * t * second.visibility(here + vector * (1 - t), vector * -1);
      mix.add(first.frame, place(row, column) - in_plane * t, before);
      mix.add(second.frame, place(row, column) + in_plane * (1 - t), after);
    }
    Grid<Pixel>(out, 0)(row, column) = mix.result(top);
  }
};

STAGE
