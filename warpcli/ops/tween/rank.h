// Judges each vector of a flow, once for all the frames between two. A pixel that the other frame hides has a vector
// that fits badly, and the flow back does not confirm it.
#include "tween/landing.h"

constexpr float FURTHEST_MISS = 8;      // in pixels; the flow back may miss by more, but that adds no doubt
constexpr float DOUBT_FOR_A_PIXEL = 6;  // of that miss
constexpr float DOUBT_OUTSIDE = 48;     // of a vector that leaves the frame
constexpr float ALIKE = 4;              // vectors that differ by less move together, in pixels

struct Args {
  Tensor<const u8> own, other;
  Tensor<const float> there, back;
  Tensor<u8> standings;
  Extent extent;

  INLINE void at(int, int y, int x) const {
    const Grid<const Vec> flow(there);
    const Vec vector = flow(y, x), to = place(y, x) + vector;
    float doubt = DOUBT_OUTSIDE;
    if (flow.covers(to)) {
      const float miss = least(root((vector + Grid<const Vec>(back).under(to)).square()), FURTHEST_MISS);
      doubt = magnitude(Grid<const u8>(other).bilinear(to) - Grid<const u8>(own)(y, x)) + DOUBT_FOR_A_PIXEL * miss;
    }
    int company = 0;
    UNROLL for (int k = 0; k < 4; ++k) {  // along each diagonal, from a sixteenth of the frame away to a quarter
      const int far = greatest(flow.h, flow.w) * (k + 1) / 16;
      company += (flow.clamped(y + (k & 1 ? far : -far), x + (k & 2 ? far : -far)) - vector).square() < ALIKE * ALIKE;
    }
    Grid<Standing>(standings, 0)(y, x) = {narrow<u8>(doubt), u8(company)};
  }
};

STAGE
