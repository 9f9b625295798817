// The general warp on a GPU.
//
// Constants, beside those of the headers:
//   BORDER
//   PASSES    the groups that a thread makes, one after the other
//   SHORTCUT  the taps are bilinear, and near_position may be used
#include "warp/cuda_common.h"

INLINE void warp_patch(const Args& args, Slab slab, Patch patch, const Footprint (&footprints)[ROWS]) {
  int first = slab.first + patch.lane * GROUP;
  _Pragma("unroll 1") do {
    const int size = group_size(first, args.image.c);
    Group results[ROWS];
    UNROLL for (int r = 0; r < ROWS; ++r) {
      const Taps<T> taps({args.image, slab.n, first}, size, footprints[r]);
      UNROLL for (int c = 0; c < GROUP; ++c) results[r][c] = args.sample(footprints[r], taps.of(c));
    }
    UNROLL for (int r = 0; r < ROWS; ++r)
      if (patch.top + r < int(args.image.h))
        store_group({args.out, slab.n, first}, size, patch.top + r, patch.x, results[r]);
  } while (PASSES > 1 && (first += LANES * GROUP) < slab.end);
}

KERNEL(THREADS)(const Args args, const Origin origin) {
  const int width = args.image.w, height = args.image.h;
  const Patch patch = Patch::of_thread(origin, width);
  const int x = patch.x, top = patch.top;
  if (x >= width || top >= height) return;
  const Slab slab(origin.block_z(), args.image.c, PASSES * LANES * GROUP);

  Vector vectors[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) vectors[r] = load_flow({args.flow, slab.n}, least(top + r, height - 1), x);
  if (TAPS != bicubic) fetch_ahead(args, origin, patch, PASSES);  // sixteen taps wait for L1, not for memory

  // Threads whose taps are all inside the image take a copy that has no border rules, and half the addresses.
  Footprint footprints[ROWS];
  if constexpr (SHORTCUT) {
    bool inside = true;
    UNROLL for (int r = 0; r < ROWS; ++r) {
      const Position across = near_position(x, vectors[r].u), down = near_position(top + r, vectors[r].v);
      inside &= within(across.whole, width - 1) & within(down.whole, height - 1);
      footprints[r] = Footprint::inside(across, down);
    }
    if (__all_sync(__activemask(), inside)) return warp_patch(args, slab, patch, footprints);
  }
  UNROLL for (int r = 0; r < ROWS; ++r)
    footprints[r] = Footprint::of(x, top + r, vectors[r], width, height, Border::BORDER);
  warp_patch(args, slab, patch, footprints);
}
