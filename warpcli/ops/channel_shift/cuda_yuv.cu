// The shift of a video's colours on a GPU: a thread to the block of one chroma sample.
//
// Constants, beside those of the headers: BLOCK_X, BLOCK_Y.
#include "channel_shift/yuv.h"
#include "include/cuda.h"

KERNEL(BLOCK_X * BLOCK_Y)(const YuvArgs args, const Origin origin) {
  const int column = blockIdx.x * BLOCK_X + threadIdx.x, row = origin.block_y() * BLOCK_Y + threadIdx.y;
  if (column >= args.out[1].w || row >= args.out[1].h) return;
  write_block(args.out, *args.image.coding.data, row, column, [&](int y, int x) {
    Rgb rgb;
    UNROLL for (int c = 0; c < 3; ++c) {
      const int from_x = x - args.dx(c), from_y = y - args.dy(c);
      const bool inside = within(from_x, args.out[0].w) && within(from_y, args.out[0].h);
      rgb.values[c] = inside ? args.image.colour(c, from_y, from_x) : 0;
    }
    return rgb;
  });
}
