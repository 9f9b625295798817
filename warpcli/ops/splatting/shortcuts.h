// Shortcuts through the long lists of a flow that converges, which one thread would take up to a second to walk.
//
// One pixel in SPACING is a relay, and the relays in a list cut it into stretches. Before the gather, each stretch is
// summed by threads of its own, and the gather then goes from relay to relay. A link to a relay is stored as a number
// below END, so the walk along a short list needs no test but that for its end.
//
// Constants, beside those of the header: SPACING, a power of two.
#pragma once
#include "splatting/lists.h"

// Each run of SPACING pixels has one. Its place there is a hash, so that the relays do not line up in a few columns.
INLINE u32 relay_of(u32 run) { return run * SPACING + __umulhi(run * 0x9e3779b1, SPACING); }

// From a relay to a link that leads to it, and back. END stays as it is.
INLINE int flip(int relay) { return 2 * END - relay; }
INLINE int link_to(int pixel) { return pixel == relay_of(u32(pixel) / SPACING) ? flip(pixel) : pixel; }

// What the stretch from a relay gives to the four pixels of its cell. These lie in the planes after the lists' two.
class Shortcut {
 public:
  INLINE Shortcut(const ForwardArgs& args, i64 n, int relay)
      : words(args.lists.at(n, 2, 0, 0) + u32(relay) / SPACING * (1 + 4 * (args.out.c + 1))) {}

  INLINE int& next() const { return words[0]; }  // the link to the next relay, or END
  // The total counts as a channel after the last. The sides are those of Shares.
  INLINE float& sum(int channel, int down, int across) const {
    return reinterpret_cast<float*>(words)[1 + 4 * i64(channel) + 2 * down + across];
  }

 private:
  int* words;
};
