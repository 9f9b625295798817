// The rows of a video's planes on a CPU, in loops that the compiler vectorises. The rows must be dense.
#pragma once
#include "include/cpu.h"
#include "include/yuv.h"

// One row of luma, with its chroma spread to every pixel.
class RowReader {
 public:
  explicit RowReader(const Planes& planes)
      : planes(planes), to_rgb(planes.coding.data->to_rgb), u(planes.samples[0].w + 1), v(planes.samples[0].w + 1) {}

  const Sample* luma = nullptr;

  INLINE void begin(int y) {
    luma = planes.samples[0].at(0, 0, y, 0);
    if (y / STEP_Y == chroma_row) return;
    chroma_row = y / STEP_Y;
    spread(planes.samples[1].at(0, 0, chroma_row, 0), u.data);
    spread(planes.samples[2].at(0, 0, chroma_row, 0), v.data);
  }

  INLINE void read(int c, int start, int count, float* __restrict colour) const {
    const Affine matrix = to_rgb;
    const Sample* __restrict ys = luma + start;
    const float *__restrict us = &u[start], *__restrict vs = &v[start];
    for (i64 x = 0; x < count; ++x) colour[x] = matrix.row(c, ys[x], us[x], vs[x]);
  }

 private:
  INLINE void spread(const Sample* __restrict chroma, float* __restrict pixels) const {
    for (i64 x = 0, columns = planes.samples[1].w; x < columns; ++x)
      UNROLL for (int i = 0; i < STEP_X; ++i) pixels[STEP_X * x + i] = chroma[x];
  }

  const Planes planes;
  const Affine to_rgb;
  const Buffer<float> u, v;
  int chroma_row = -1;
};

// Writes one row of chroma and the rows of luma that share it. As in write_block, an odd side repeats its end.
class RowWriter {
 public:
  RowWriter(const Tensor<Sample> (&out)[3], const Coding& coding)
      : out(out), coding(coding), u_sums(out[0].w + 1), v_sums(out[0].w + 1) {}

  // `make(y)` must `write` all of row y.
  template <class Make> INLINE void write_rows(int row, Make make) {
    for (int i = 0; i < STEP_Y; ++i) {
      const int y = least<int>(row * STEP_Y + i, out[0].h - 1);
      luma = out[0].at(0, 0, y, 0), kept = i > 0;
      make(y);
    }
    average(u_sums.data, out[1].at(0, 0, row, 0));
    average(v_sums.data, out[2].at(0, 0, row, 0));
  }

  // `colour(c, i)` is that of the pixel at `start + i`.
  template <class Colour> INLINE void write(int start, int count, Colour colour) const {
    const Coding to = coding;
    const float share = kept;
    Sample* ys = luma + start;
    float *us = &u_sums[start], *vs = &v_sums[start];
    _Pragma("GCC ivdep") for (i64 x = 0; x < count; ++x) {
      const float r = colour(0, x), g = colour(1, x), b = colour(2, x);
      ys[x] = to.quantise(to.from_rgb.row(0, r, g, b));
      us[x] = share * us[x] + to.from_rgb.row(1, r, g, b), vs[x] = share * vs[x] + to.from_rgb.row(2, r, g, b);
    }
  }

  Sample* luma = nullptr;

 private:
  INLINE void average(float* __restrict sums, Sample* __restrict chroma) const {
    const Coding to = coding;
    sums[out[0].w] = sums[out[0].w - 1];
    for (i64 x = 0, columns = out[1].w; x < columns; ++x)
      chroma[x] = to.quantise((sums[STEP_X * x] + sums[STEP_X * x + STEP_X - 1]) * (0.5f / STEP_Y));
  }

  const Tensor<Sample> (&out)[3];
  const Coding coding;
  const Buffer<float> u_sums, v_sums;
  bool kept = false;
};
