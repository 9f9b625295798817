// A picture through a LUT on a GPU: a thread to a pixel.
//
// Constants, beside those of the headers: PIXEL, and INPUTS, which is 1 or 3.
#include "lut/cuda_common.h"

struct Args {
  Tensor<const PIXEL> image;
  Tensor<const float> table;
  Tensor<PIXEL> out;
  i64 strength;
  Extent extent;

  INLINE void at(int n, int y, int x) const {
    float in[3], colour[3];
    UNROLL for (int c = 0; c < 3; ++c) in[c] = widen(*image.at(n, c % INPUTS, y, x)) * (1 / WHITE<PIXEL>);
    look_up(Lut(table.data, strength), in, colour);
    UNROLL for (int c = 0; c < 3; ++c) *out.at(n, c, y, x) = narrow<PIXEL>(colour[c] * WHITE<PIXEL>);
  }
};

STAGE
