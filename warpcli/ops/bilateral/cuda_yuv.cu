// The slice of a video's planes on a GPU: a thread to the block of one chroma sample.
//
// Constants, beside those of the headers: BLOCK_X, BLOCK_Y.
#include "bilateral/cuda_common.h"
#include "bilateral/yuv.h"

KERNEL(BLOCK_X * BLOCK_Y)(const YuvArgs args, const Origin origin) {
  const int column = blockIdx.x * BLOCK_X + threadIdx.x, row = origin.block_y() * BLOCK_Y + threadIdx.y;
  if (column >= args.out[1].w || row >= args.out[1].h) return;
  const Axes axes(args);
  write_block(args.out, *args.image.coding.data, row, column, [&](int y, int x) {
    const float in[] = {args.image.colour(0, y, x), args.image.colour(1, y, x), args.image.colour(2, y, x)};
    const Corners corners(axes, args.image.samples[0], y, x);
    const Cell z = axes.z.cell(own_guide<float>(args.guide.data, in));
    const auto coefficient = [&](int k) {
      return lerp(corners.blend(args.grid, 0, k, z.lower), corners.blend(args.grid, 0, k, z.upper), z.t);
    };
    Rgb rgb;
    apply(coefficient, in, rgb.values);
    EACH(c, 3) rgb.values[c] = clip(rgb.values[c], in[c]);
    return rgb;
  });
}
