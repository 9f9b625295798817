// What the shift's kernels for a video's planes share. They move red, green and blue each by its own offset.
#pragma once
#include "include/yuv.h"

struct YuvArgs {
  Planes image;
  Tensor<const int> offsets;  // 1,1,3,2
  Tensor<Sample> out[3];

  INLINE int dx(int c) const { return *offsets.at(0, 0, c, 0); }
  INLINE int dy(int c) const { return *offsets.at(0, 0, c, 1); }
};
