// A video's planes through a LUT. A place is the block of one chroma sample.
#include "include/yuv.h"
#include "lut/lookup.h"

struct Args {
  Planes image;
  Tensor<const float> table;
  Tensor<Sample> out[3];
  i64 strength;
  Extent extent;

  INLINE void at(int, int row, int column) const {
    const Lookup lookup(table.data, strength);
    write_block(out, *image.coding.data, row, column, [&](int y, int x) INLINE_LAMBDA {
      Colour in{};
      UNROLL for (int c = 0; c < 3; ++c) in[c] = image.colour(c, y, x);
      const Colour colour = lookup(in);
      return Rgb{{colour[0], colour[1], colour[2]}};
    });
  }
};

STAGE
