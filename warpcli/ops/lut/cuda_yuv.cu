// A video's planes through a LUT on a GPU: a thread to the block of one chroma sample.
#include "include/yuv.h"
#include "lut/cuda_common.h"

struct Args {
  Planes image;
  Tensor<const float> table;
  Tensor<Sample> out[3];
  i64 strength;
  Extent extent;

  INLINE void at(int, int row, int column) const {
    const Lut lut(table.data, strength);
    write_block(out, *image.coding.data, row, column, [&](int y, int x) {
      const float in[] = {image.colour(0, y, x), image.colour(1, y, x), image.colour(2, y, x)};
      Rgb rgb;
      look_up(lut, in, rgb.values);
      return rgb;
    });
  }
};

STAGE
