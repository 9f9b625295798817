// A vector that has landed on a pixel of the frame in between, as one integer. Of several, the least is the one that
// is seen: its rank lies in the high bits. So an atomic minimum decides, and gives the same result in any order.
#pragma once
#include "include/stage.h"

constexpr i64 NOTHING = 0x7fffffffffffffff;
constexpr int COMPONENT_BITS = 24, STEPS_IN_A_PIXEL = 256, ZERO = 1 << (COMPONENT_BITS - 1);
constexpr float LONGEST = ZERO / STEPS_IN_A_PIXEL - 1;
constexpr int DOUBTFUL = 14;       // a vector of a higher rank is doubtful
constexpr float PHASES = 1 << 16;  // from the first frame to the second

// What rank.h says of a vector.
struct Standing {
  u8 doubt;    // how badly it fits, in levels of grey
  u8 company;  // how many of four distant pixels move with it
};

INLINE i64 pack(int rank, Vec vector) {
  const auto fixed = [](float component) { return i64(floor_to_int(component * STEPS_IN_A_PIXEL + 0.5f) + ZERO); };
  return (i64(rank) << COMPONENT_BITS | fixed(vector.u)) << COMPONENT_BITS | fixed(vector.v);
}

INLINE Vec unpack(i64 landing) {
  const auto real = [](i64 bits) { return float(int(bits & (2 * ZERO - 1)) - ZERO) / STEPS_IN_A_PIXEL; };
  return {real(landing >> COMPONENT_BITS), real(landing)};
}

// A hole is doubtful too.
INLINE bool is_doubtful(i64 landing) { return landing >> 2 * COMPONENT_BITS > DOUBTFUL; }
