// The correlation's gradients on a GPU: a thread to each element of the inputs.
#include "correlation/lattice.h"
#include "include/cuda.h"

KERNEL(BLOCK_X * BLOCK_Y)(const BackwardArgs args, const Origin origin) {
  const int x = blockIdx.x * BLOCK_X + threadIdx.x, y = origin.block_y() * BLOCK_Y + threadIdx.y;
  if (x >= args.grad.w || y >= args.grad.h) return;
  const int side = 2 * args.radius + 1, n = origin.block_z() / args.first.c, c = origin.block_z() % args.first.c;
  Real d_first = 0, d_second = 0;
  for (int d = 0; d < args.grad.c; ++d) {
    const int v = y + (d / side - args.radius) * args.dilation, u = x + (d % side - args.radius) * args.dilation;
    const bool inside = within(v, args.grad.h) && within(u, args.grad.w);
    d_first += widen(*args.grad.at(n, d, y, x)) * (inside ? widen(*args.second.at(n, c, v, u)) : 0);
    if (inside) d_second += widen(*args.grad.at(n, args.grad.c - 1 - d, v, u)) * widen(*args.first.at(n, c, v, u));
  }
  if (args.d_first.data) *args.d_first.at(n, c, y, x) = narrow<T>(d_first / args.first.c);
  if (args.d_second.data) *args.d_second.at(n, c, y, x) = narrow<T>(d_second / args.first.c);
}
