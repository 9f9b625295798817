// The general slice on a GPU, for a grid of any size: a thread to a pixel.
//
// Constants, beside those of the headers: BLOCK_X, BLOCK_Y.
#include "bilateral/cuda_common.h"

KERNEL(BLOCK_X * BLOCK_Y)(const ForwardArgs args, const Origin origin) {
  const int x = blockIdx.x * BLOCK_X + threadIdx.x, y = origin.block_y() * BLOCK_Y + threadIdx.y, n = origin.block_z();
  if (x >= args.image.w || y >= args.image.h) return;
  const Pixel pixel = Pixel::read(args, n, y, x);
  const Axes axes(args);
  const Corners corners(axes, args.image, y, x);
  const Cell z = axes.z.cell(pixel.guide);
  const auto coefficient = [&](int k) {
    return lerp(corners.blend(args.grid, n, k, z.lower), corners.blend(args.grid, n, k, z.upper), z.t);
  };
  Real out[OUTPUTS];
  apply(coefficient, pixel.in, out);
  EACH(o, OUTPUTS) *args.out.at(n, o, y, x) = from_unit<T>(out[o]);
}
