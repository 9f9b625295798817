// What the shift's kernels share. They only move elements, so PIXEL is any type of the right size.
//
// Constants: PIXEL, OFFSET (the offsets' type).
#pragma once
#include "include/tensor.h"

using T = PIXEL;

struct Move { int dx, dy; };

struct Args {
  Tensor<const T> image;
  Tensor<const OFFSET> offsets;  // 1,1,C,2
  Tensor<T> out;
  i64 sign;  // -1 undoes the shift, which is its gradient

  // An offset past the image's size moves everything out, and no more.
  INLINE Move move(int c) const {
    const auto along = [&](int axis, int size) {
      return int(sign) * int(clamp<OFFSET>(*offsets.at(0, 0, c, axis), -size, size));
    };
    return {along(0, image.w), along(1, image.h)};
  }
};
