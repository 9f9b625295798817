// The splat on a GPU: a launch for each phase, and a thread to a cell or a pixel.
//
// Constants, beside those of the header: BLOCK_X, BLOCK_Y.
#include "include/cuda.h"
#include "splat/splatting.h"

KERNEL(BLOCK_X * BLOCK_Y)(const Args args, const Origin origin) {
  const int width = args.image.w, height = args.image.h;
  const int x = blockIdx.x * BLOCK_X + threadIdx.x, y = origin.block_y() * BLOCK_Y + threadIdx.y;
  if (args.phase == Phase::clear) {
    if (x <= width && y <= height) *args.head(y, x) = END;
  } else if (x < width && y < height) {
    if (args.phase == Phase::gather) args.gather(y, x);
    else if (int* head = args.landing(y, x)) *args.link(y * width + x) = atomicExch(head, y * width + x);
  }
}
