// The mean luma of each box of an image with any strides, in 8 bits.
//
// Constants: PIXEL, BITS, IS_RGB, ROWS and COLUMNS (of a box), and RED, GREEN, BLUE and LUMA_BITS (the weights).
#include "include/stage.h"

struct Args {
  Tensor<const PIXEL> image;
  Tensor<u8> out;
  Extent extent;

  INLINE void at(int n, int y, int x) const {
    constexpr i64 UNIT = i64(ROWS * COLUMNS) << (LUMA_BITS + BITS - 8);
    i64 sum = UNIT / 2;
    for (int j = 0; j < ROWS; ++j)
      for (int i = 0; i < COLUMNS; ++i) {
        const auto value = [&](int c) { return i64(*image.at(n, c, y * ROWS + j, x * COLUMNS + i)); };
        sum += IS_RGB ? RED * value(0) + GREEN * value(1) + BLUE * value(2) : value(0) << LUMA_BITS;
      }
    Grid<u8>(out, n)(y, x) = least(sum / UNIT, i64(255));
  }
};

STAGE
