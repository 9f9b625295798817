// Carries each vector of a flow a part of its way, to the pixel that it passes then. Where several arrive, the one
// that fits best is in front. Where they fit alike, as when a ball flies over a wall, it is the one that moves alone.
#include "tween/landing.h"

constexpr int RANKS_FOR_COMPANY = 3;

INLINE void lower(i64& place, i64 value) {
#ifdef __CUDACC__
  atomicMin(&place, value);
#else
  constexpr int ORDER = __ATOMIC_RELAXED;
  i64 seen = __atomic_load_n(&place, ORDER);
  while (value < seen && !__atomic_compare_exchange_n(&place, &seen, value, true, ORDER, ORDER)) {}
#endif
}

struct Args {
  Tensor<const float> flow;
  Tensor<const u8> standings;
  Tensor<i64> landings;
  i64 phase;
  Extent extent;

  INLINE void at(int, int y, int x) const {
    const Grid<i64> between(landings);
    const Vec vector = Grid<const Vec>(flow)(y, x), to = place(y, x) + vector * (phase / PHASES);
    if (!between.covers(to) || magnitude(vector.u) > LONGEST || magnitude(vector.v) > LONGEST) return;
    const Standing standing = Grid<const Standing>(standings)(y, x);
    lower(between.under(to), pack(standing.doubt + RANKS_FOR_COMPANY * standing.company, vector));
  }
};

STAGE
