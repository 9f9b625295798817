// What the warp's two forward GPU kernels share.
#pragma once
#include "include/cuda_patch.h"
#include "warp/sampling.h"

struct Args : ForwardArgs { Lead lead; };

// Position::of without `cvt`, for float32 and sides under 2^21. Flow that is unknown, or past 2^22, gives a
// `whole` far outside the frame.
INLINE Position near_position(int pixel, float flow) {
  constexpr float SIGNED_BIAS = 1.5f * INTEGER_BIAS;
  const float biased = __fadd_rd(flow, SIGNED_BIAS);
  return {int(u32(pixel) + bit_cast<u32>(biased) - bit_cast<u32>(SIGNED_BIAS)), flow - (biased - SIGNED_BIAS)};
}

// Prefetches for a later thread, whose slab is `passes` groups deep in each lane.
INLINE void fetch_ahead(const Args& args, const Origin& origin, Patch patch, int passes) {
  const int channels = args.image.c;
  const LaterPatch later(args.lead, origin.block_z(), patch, args.image.h);
  const Slab slab(later.z, channels, passes * LANES * GROUP);
  if (slab.n >= int(args.image.n)) return;
  const ImageFrame<const T> image(args.image, slab.n);
  UNROLL for (int pass = 0; pass < passes; ++pass)
    later.fetch_group(image, slab.first + (pass * LANES + patch.lane) * GROUP, channels);
  if (slab.first == 0) later.fetch_flow({args.flow, slab.n});
}
