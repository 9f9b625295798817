// The shift of red, green and blue in a video's planes, for one block.
#pragma once
#include "include/yuv.h"

struct YuvArgs {
  Planes image;
  Tensor<const int> offsets;  // 1,1,3,2
  Tensor<Sample> out[3];
};

INLINE void shift_block(const YuvArgs& args, int row, int column) {
  write_block(args.out, *args.image.coding.data, row, column, [&](int y, int x) INLINE_LAMBDA {
    Rgb rgb;
    UNROLL for (int c = 0; c < 3; ++c) {
      const int from_x = x - *args.offsets.at(0, 0, c, 0), from_y = y - *args.offsets.at(0, 0, c, 1);
      const bool inside = within(from_x, args.out[0].w) && within(from_y, args.out[0].h);
      rgb.values[c] = inside ? args.image.colour(c, from_y, from_x) : 0;
    }
    return rgb;
  });
}
