// The splat's gather on a GPU, with the same bits on every run: a thread to a pixel.
//
// Constants, beside those of the headers: BLOCK_X, BLOCK_Y.
#include "include/cuda.h"
#include "splatting/gathering.h"

KERNEL(BLOCK_X * BLOCK_Y)(const ForwardArgs args, const Origin origin) {
  const int x = blockIdx.x * BLOCK_X + threadIdx.x, y = origin.block_y() * BLOCK_Y + threadIdx.y;
  if (x < args.out.w && y < args.out.h) gather<true>(args, origin.block_z(), y, x);
}
