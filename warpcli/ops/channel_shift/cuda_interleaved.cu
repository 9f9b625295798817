// The shift on a GPU, for an output whose channels lie side by side. A thread keeps to one word of GROUP
// channels, whose offsets it reads once, and fills it in ROWS pixels, one above the other. A block is a tile
// of pixels, so that each line of the image, which several of them need a part of, comes to L1 once.
//
// Constants, beside those of the header:
//   LANES, PIXELS  a block's threads: the words of a pixel, and the pixels of a row
//   GROUP, ROWS
//   INDEX          int where offsets within a sample allow it, else i64
#include "channel_shift/shifting.h"
#include "include/cuda.h"

using Group = Pack<T, GROUP>;

KERNEL(LANES * PIXELS)(const Args args, const Origin origin) {
  const int width = args.image.w, height = args.image.h, channels = args.image.c;
  const u32 slabs = (u32(channels) + LANES * GROUP - 1) / (LANES * GROUP);
  const int first = (blockIdx.x % slabs * LANES + threadIdx.x) * GROUP;
  const int x = blockIdx.x / slabs * PIXELS + threadIdx.y, top = origin.block_y() * ROWS;
  if (first >= channels || x >= width) return;
  const Frame<const T, 0, INDEX> image(args.image, origin.block_z());
  const Frame<T, 0, INDEX> out(args.out, origin.block_z());

  Group groups[ROWS];
  UNROLL for (int i = 0; i < GROUP; ++i) {
    const Move move = args.move(first + i);
    const int row = top - move.dy, rows = within(x - move.dx, width) ? height : 0;
    const T* source = image.at(first + i, row, x - move.dx);
    UNROLL for (int r = 0; r < ROWS; ++r)
      groups[r][i] = within(row + r, rows) ? load<T>(source + i64(r) * image.stride_y) : 0;
  }
  UNROLL for (int r = 0; r < ROWS; ++r)
    if (top + r < height) store(out.at(first, top + r, x), groups[r]);
}
