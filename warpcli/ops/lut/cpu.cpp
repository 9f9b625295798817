// A picture through a LUT on a CPU. A task is a row.
//
// Constants, beside those of the headers:
//   PIXEL, INPUTS  the element type, and the channels of the image, 1 or 3
//   IN_STEP        the distance between the image's pixels if its rows are dense, else 0
#include "lut/cpu_common.h"

struct Args {
  Tensor<const PIXEL> image;
  Tensor<const float> table;
  Tensor<PIXEL> out;  // interleaved
  i64 strength;
};

KERNEL(const Args* shared, i64 first, i64 last) {
  const Args args = *shared;
  const Lut lut(args.table.data, args.strength);
  const Frame<const PIXEL, IN_STEP> image(args.image, 0);
  Strip strip;
  for (i64 y = first; y < last; ++y)
    for (int start = 0; start < args.image.w; start += STRIP) {
      const int count = least<int>(STRIP, args.image.w - start);
      const PIXEL* __restrict in = image.at(0, y, start);
      for (i64 x = 0; x < count; ++x)
        UNROLL for (int c = 0; c < 3; ++c)
          strip.in[c][x] = widen(in[x * image.stride_x + c % INPUTS * image.stride_c]) * (1 / WHITE<PIXEL>);
      strip.look_up(lut, count);
      PIXEL* __restrict out = args.out.at(0, 0, y, start);
      for (i64 x = 0; x < count; ++x)
        UNROLL for (int c = 0; c < 3; ++c) out[3 * x + c] = narrow<PIXEL>(strip.out[c][x] * WHITE<PIXEL>);
    }
}
