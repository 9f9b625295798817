// What the slice's kernels for a video's planes share.
#pragma once
#include "bilateral/slicing.h"
#include "include/yuv.h"

struct YuvArgs {
  Planes image;
  Tensor<const float> guide;  // a learnt guide's weights
  Tensor<const float> grid;
  Tensor<Sample> out[3];
  i64 align_corners;
};

// Clips a result to 0..1, but no further than its input lay: video may hold whites above white.
INLINE float clip(float result, float input) { return clamp(result, least(input, 0.f), greatest(input, 1.f)); }
