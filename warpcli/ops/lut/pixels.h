// A picture through a LUT.
//
// Constants, beside those of the header: PIXEL, and INPUTS, which is 1 or 3.
#include "lut/lookup.h"

struct Args {
  Tensor<const PIXEL> image;
  Tensor<const float> table;
  Tensor<PIXEL> out;
  i64 strength;
  Extent extent;

  INLINE void at(int n, int y, int x) const {
    Colour in{};
    UNROLL for (int c = 0; c < 3; ++c) in[c] = widen(*image.at(n, c % INPUTS, y, x)) * (1 / WHITE<PIXEL>);
    const Colour colour = Lookup(table.data, strength)(in) * WHITE<PIXEL>;
    UNROLL for (int c = 0; c < 3; ++c) *out.at(n, c, y, x) = narrow<PIXEL>(colour[c]);
  }
};

STAGE
