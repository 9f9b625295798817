// The general warp on a CPU. A task is one row of one sample.
#include "warp/cpu_common.h"

KERNEL(const ForwardArgs* shared, i64 first, i64 last) {
  const ForwardArgs args = *shared;  // a copy, which no store to the output can alias
  for (i64 row = first; row < last; ++row) {
    const i64 n = row / args.out.h, y = row % args.out.h;
    for (int x = 0; x < args.out.w; ++x) warp_pixel(args, n, y, x);
  }
}
