// The general warp on a GPU. A thread makes PASSES groups of its patch, one after the other.
//
// Constants, beside those of the headers:
//   BORDER, PASSES
//   SHORTCUT  a warp whose taps are all inside the image skips the border rules
#include "include/cuda_patch.h"
#include "warp/sampling.h"

constexpr int DEPTH = GROUP * LANES * PASSES;

struct Args : ForwardArgs { Lead lead; };

KERNEL(THREADS)(const Args args, const Origin origin) {
  const int width = args.image.w, height = args.image.h, channels = args.image.c;
  const Patch patch(origin, width);
  const int x = patch.x, top = patch.top;
  if (x >= width || top >= height) return;
  const Slab slab(origin.block_z(), channels, DEPTH);

  Vector vectors[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) vectors[r] = load_flow({args.flow, slab.n}, least(top + r, height - 1), x);

#if AHEAD
  const auto later = args.lead.after(origin.block_z(), top, height);
  if (const Slab next(later.z, channels, DEPTH); next.n < int(args.image.n)) {
    if (AHEAD & 1) UNROLL for (int pass = 0; pass < PASSES; ++pass) {
    const int first = next.first + (patch.lane + pass * LANES) * GROUP;
    prefetch_patch<GROUP, (STEP > 1)>(ImageFrame<const T>(args.image, next.n), first, least(channels - first, GROUP),
                                      later.top, x, height);
    }
    if (AHEAD & 2) if (next.first == 0)
      prefetch_patch<2, PAIRED_FLOW, LANES>(FlowFrame<const Real>(args.flow, next.n), 0, 2, later.top, x, height);
  }
#endif

  with_footprints(x, top, vectors, width, height, [&](const Footprint (&footprints)[ROWS]) {
    int first = slab.first + patch.lane * GROUP;
    _Pragma("unroll 1") do {
      const int size = group_size(first, channels);
      Group results[ROWS];
      UNROLL for (int r = 0; r < ROWS; ++r) {
        const Taps taps({args.image, slab.n, first}, size, footprints[r]);
        UNROLL for (int c = 0; c < GROUP; ++c) results[r][c] = args.sample(footprints[r], taps.of(c));
      }
      UNROLL for (int r = 0; r < ROWS; ++r)
        if (top + r < height) store_group({args.out, slab.n, first}, 0, size, top + r, x, results[r]);
    } while (PASSES > 1 && (first += LANES * GROUP) < slab.end);
  });
}
