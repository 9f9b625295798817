// The correlation on a GPU: a thread to each result.
#include "correlation/lattice.h"
#include "include/cuda.h"

KERNEL(BLOCK_X * BLOCK_Y)(const ForwardArgs args, const Origin origin) {
  const int x = blockIdx.x * BLOCK_X + threadIdx.x, y = origin.block_y() * BLOCK_Y + threadIdx.y;
  if (x >= args.out.w || y >= args.out.h) return;
  const int side = 2 * args.radius + 1, n = origin.block_z() / args.out.c, d = origin.block_z() % args.out.c;
  const int v = y + (d / side - args.radius) * args.dilation, u = x + (d % side - args.radius) * args.dilation;
  const bool inside = within(v, args.out.h) && within(u, args.out.w);
  Real sum = 0;
  for (int c = 0; c < args.first.c; ++c)
    sum += widen(*args.first.at(n, c, y, x)) * (inside ? widen(*args.second.at(n, c, v, u)) : 0);
  *args.out.at(n, d, y, x) = narrow<T>(sum / args.first.c);
}
