// A pyramid loses whatever moves further than its own size. So a patch that matches badly tries every whole vector
// within REACH of its own. This stage finds the best in each row of those, and adopt.h the best of all.
#include "dis/patch.h"

constexpr float GOOD = 8 * NOISE;

struct Args {
  Tensor<const float> greys;
  Tensor<const float> matches;
  Tensor<float> finds;  // 2 * REACH rows for each row of patches
  Extent extent;

  INLINE void at(int n, int line, int column) const {
    constexpr int SPAN = 2 * REACH, TAPS = SPAN + PATCH - 1;
    const int top = line / SPAN * STRIDE - OVERHANG, left = column * STRIDE - OVERHANG;
    const Grid<const float> first(greys, n), second(greys, 1 - n);
    Match best = Grid<const Match>(matches, n)(line / SPAN, column);
    const int dx = floor_to_int(best.vector.u) - REACH + 1, dy = floor_to_int(best.vector.v) - REACH + 1 + line % SPAN;
    const bool is_wanted = best.cost > GOOD && within(top + dy + PATCH / 2, second.h);
    best.cost = NO_MATCH;
    if (is_wanted) {
      float sums[SPAN] = {}, squares[SPAN] = {};
      for (int j = 0; j < PATCH; ++j) {
        float taps[TAPS];
        const float* row = &second.clamped(top + dy + j, 0);
        if (left + dx >= 0 && left + dx + TAPS <= second.w) for (int k = 0; k < TAPS; ++k) taps[k] = row[left + dx + k];
        else for (int k = 0; k < TAPS; ++k) taps[k] = row[clamp(left + dx + k, 0, second.w - 1)];
        UNROLL for (int i = 0; i < PATCH; ++i) {
          const float own = first.clamped(top + j, left + i);
          for (int k = 0; k < SPAN; ++k) sums[k] += taps[i + k] - own, squares[k] += squared(taps[i + k] - own);
        }
      }
      // A cost's bits are in its own order. With k in the lowest, a plain minimum finds both.
      int lowest = bit_cast<int>(NO_MATCH);
      for (int k = 0; k < SPAN; ++k) {
        const float cost = within(left + dx + k + PATCH / 2, second.w) ? variance(sums[k], squares[k]) : NO_MATCH;
        lowest = least(lowest, (bit_cast<int>(cost) & -SPAN) | k);
      }
      best = {place(dy, dx + lowest % SPAN), bit_cast<float>(lowest)};
    }
    Grid<Match>(finds, n)(line, column) = best;
  }
};

STAGE
