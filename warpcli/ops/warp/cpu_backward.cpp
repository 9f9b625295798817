// The warp's gradients on a CPU, for any tensors.
#include "warp/cpu_backward.h"

KERNEL(const Args* shared, i64 first, i64 last) {
  const Args args = *shared;
  each_row(args, first, last, [&](i64 n, int y, Band band) INLINE_LAMBDA {
    for (int x = 0; x < args.image.w; ++x) backward_pixel(args, n, y, x, band, NEED_FLOW && band.holds(y));
  });
}
