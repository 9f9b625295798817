// The slice's gradients on a GPU, for a grid of any size: a thread to a pixel, and an atomic for each term.
//
// Constants, beside those of the headers: BLOCK_X, BLOCK_Y.
#include "bilateral/cuda_common.h"
#include "bilateral/gradients.h"
#include "include/sums.h"

KERNEL(BLOCK_X * BLOCK_Y)(const BackwardArgs<Adder<Real>::Sum> args, const Origin origin) {
  const int x = blockIdx.x * BLOCK_X + threadIdx.x, y = origin.block_y() * BLOCK_Y + threadIdx.y;
  const i64 n = origin.block_z();
  if (x >= args.image.w || y >= args.image.h) return;
  const BackwardPixel pixel = BackwardPixel::read(args, n, y, x);
  const Axes axes(args);
  const Corners at(axes, args.image, y, x);
  const Cell z = axes.z.cell(pixel.guide);
  const auto bins = [&](int k) { return Bins{at.blend(args.grid, n, k, z.lower), at.blend(args.grid, n, k, z.upper)}; };
  if (NEED_PIXELS) pixel.store_gradients(args, n, y, x, z, bins);

  const Adder<Real> adder(args.scale, n);
  for (int corner = 0; NEED_GRID && corner < 8; ++corner) {
    Real weight = 1;
    const auto node = [&](Cell cell, bool upper) {
      weight *= upper ? cell.t : 1 - cell.t;
      return upper ? cell.upper : cell.lower;
    };
    const int bin = node(z, corner & 4), row = node(at.y, corner & 2), column = node(at.x, corner & 1);
    EACH(k, COEFFICIENTS)
      adder.add(args.d_grid.at(n * COEFFICIENTS + k, bin, row, column), weight * pixel.d_coefficient(k));
  }
}
