// A video's frame as three planes, for kernels that work on its colours without a pass to RGB and back.
//
// A chroma sample serves every pixel of its block, and becomes the mean of what they ask for. So it stays
// where it is sited, and a kernel that changes no colour changes no sample.
//
// Constants: SAMPLE (the planes' element type), and STEP_X and STEP_Y (the sides of a block, 1 or 2).
#pragma once
#include "include/tensor.h"

using Sample = SAMPLE;

struct Affine {
  float rows[3][4];
  INLINE float row(int i, float a, float b, float c) const {
    return rows[i][0] * a + (rows[i][1] * b + (rows[i][2] * c + rows[i][3]));
  }
};

// As yuv/coding.py packs it. RGB counts as 0..1.
struct Coding {
  Affine to_rgb, from_rgb;
  float top;  // the highest sample
  INLINE Sample quantise(float value) const { return narrow<Sample>(least(value, top)); }
};

struct Rgb { float values[3]; };

struct Planes {
  Tensor<const Sample> samples[3];
  Tensor<const Coding> coding;

  INLINE float colour(int c, u32 y, u32 x) const {
    const auto chroma = [&](int plane) { return *samples[plane].at(0, 0, y / STEP_Y, x / STEP_X); };
    return coding.data->to_rgb.row(c, *samples[0].at(0, 0, y, x), chroma(1), chroma(2));
  }
};

// Writes the block of one chroma sample from `colours(y, x)`. A block that an odd side cuts repeats its last pixels.
template <class Colours>
INLINE void write_block(const Tensor<Sample> (&out)[3], const Coding& coding, int row, int column, Colours colours) {
  float mean[3] = {};
  UNROLL for (int i = 0; i < STEP_X * STEP_Y; ++i) {
    const int y = least<int>(row * STEP_Y + i / STEP_X, out[0].h - 1);
    const int x = least<int>(column * STEP_X + i % STEP_X, out[0].w - 1);
    const Rgb rgb = colours(y, x);
    *out[0].at(0, 0, y, x) = coding.quantise(coding.from_rgb.row(0, rgb.values[0], rgb.values[1], rgb.values[2]));
    UNROLL for (int c = 0; c < 3; ++c) mean[c] += rgb.values[c] * (1.f / (STEP_X * STEP_Y));
  }
  UNROLL for (int plane = 1; plane < 3; ++plane)
    *out[plane].at(0, 0, row, column) = coding.quantise(coding.from_rgb.row(plane, mean[0], mean[1], mean[2]));
}
