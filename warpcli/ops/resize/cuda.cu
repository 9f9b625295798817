// Nearest-neighbour resizing on a GPU, for any strides: a thread to a pixel.
//
// Constants: PIXEL, BLOCK_X, BLOCK_Y.
#include "include/cuda.h"

struct Args {
  Tensor<const PIXEL> image;
  Tensor<PIXEL> out;
};

KERNEL(BLOCK_X * BLOCK_Y)(const Args args, const Origin origin) {
  const i64 x = blockIdx.x * BLOCK_X + threadIdx.x, y = origin.block_y() * BLOCK_Y + threadIdx.y;
  if (x >= args.out.w || y >= args.out.h) return;
  const i64 row = (2 * y + 1) * args.image.h / (2 * args.out.h), column = (2 * x + 1) * args.image.w / (2 * args.out.w);
  for (i64 c = 0; c < args.out.c; ++c) *args.out.at(0, c, y, x) = *args.image.at(0, c, row, column);
}
