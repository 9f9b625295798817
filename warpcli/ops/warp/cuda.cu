// The general warp on a GPU. A thread makes GROUP channels of ROWS pixels, one above the other: all
// their loads are in flight together, and the rows share taps through L1.
//
// Constants, beside those of the headers:
//   BORDER
//   BLOCK_X, BLOCK_Y  the threads of a block
//   GROUP, ROWS
//   LANES   the neighbouring threads that share a pixel; channels past LANES * GROUP go to other blocks
//   PACKED  a group's channels are one aligned word
//   RAGGED  the last group is short
#include "warp/cuda_common.h"

using Group = Pack<T, GROUP>;

template <bool AS_WORD> INLINE void store_group(const ImageFrame<T>& out, int channels, int y, int x, Group group) {
  if constexpr (AS_WORD) {
    store(out.at(0, y, x), group);
  } else {
    UNROLL for (int c = 0; c < GROUP; ++c)
      if (c < channels) store(out.at(c, y, x), group[c]);
  }
}

KERNEL(BLOCK_X * BLOCK_Y)(const ForwardArgs args, const Origin origin) {
  const int width = args.image.w, height = args.image.h;
  const u32 item = blockIdx.x * BLOCK_X + threadIdx.x;
  const int x = item / LANES, top = (origin.block_y() * BLOCK_Y + threadIdx.y) * ROWS;
  if (x >= width || top >= height) return;

  const u32 slabs = STEP > 1 ? 1 : (u32(args.image.c) + GROUP - 1) / GROUP;
  const int n = origin.block_z() / slabs, first_channel = (origin.block_z() % slabs + item % LANES) * GROUP;
  const int channels = RAGGED ? least(int(args.image.c) - first_channel, GROUP) : GROUP;
  const ImageFrame<const T> image(args.image, n, first_channel);
  const ImageFrame<T> out(args.out, n, first_channel);
  const FlowFrame<const Real> flow(args.flow, n);

  Vector vectors[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) vectors[r] = load_flow(flow, least(top + r, height - 1), x);

  Group results[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) {
    const Footprint at = Footprint::of(x, top + r, vectors[r], width, height, Border::BORDER);
    Group taps[TAPS][TAPS];
    UNROLL for (int j = 0; j < TAPS; ++j)
      UNROLL for (int i = 0; i < TAPS; ++i)
        taps[j][i] = load_channels<GROUP, PACKED>(image, 0, channels, at.y.index[j], at.x.index[i]);
    UNROLL for (int c = 0; c < GROUP; ++c)
      results[r][c] = args.sample(at, [&](int j, int i) { return taps[j][i][c]; });
  }

  UNROLL for (int r = 0; r < ROWS; ++r)
    if (top + r < height) store_group<PACKED>(out, channels, top + r, x, results[r]);
}
