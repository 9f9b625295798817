// The shift of a video's colours on a GPU: a thread to the block of one chroma sample.
//
// Constants, beside those of the headers: BLOCK_X, BLOCK_Y.
#include "channel_shift/yuv.h"
#include "include/cuda.h"

KERNEL(BLOCK_X * BLOCK_Y)(const YuvArgs args, const Origin origin) {
  const int column = blockIdx.x * BLOCK_X + threadIdx.x, row = origin.block_y() * BLOCK_Y + threadIdx.y;
  if (column < args.out[1].w && row < args.out[1].h) shift_block(args, row, column);
}
