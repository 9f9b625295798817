// A strip of pixels through a LUT on a CPU. The compiler vectorises each pass across the pixels, but for the one that
// reads the cube, whose vector is a pixel's channels.
#pragma once
#include "include/cpu.h"
#include "lut/lookup.h"

constexpr int STRIP = 256;

struct Strip {
  alignas(64) float in[3][STRIP], out[3][STRIP];

  INLINE void look_up(const Lut lut, int count) {
    UNROLL for (int c = 0; c < 3; ++c)
      for (int x = 0; x < count; ++x) out[c][x] = lut.curve(c, in[c][x]);
    if (HAS_CUBE) through_cube(lut, count);
    if (lut.strength == 1) return;
    UNROLL for (int c = 0; c < 3; ++c)
      for (int x = 0; x < count; ++x) out[c][x] = lut.blend(in[c][x], out[c][x]);
  }

 private:
  typedef float Entry __attribute__((vector_size(16)));

  INLINE void through_cube(const Lut& lut, int count) {
    alignas(64) int corners[4][STRIP];
    alignas(64) float weights[4][STRIP], sums[STRIP][4];
    for (int x = 0; x < count; ++x) {
      const Tetrahedron about = lut.locate(out[0][x], out[1][x], out[2][x]);
      UNROLL for (int i = 0; i < 4; ++i) corners[i][x] = about.corners[i], weights[i][x] = about.weights[i];
    }
    for (int x = 0; x < count; ++x) {
      const auto share = [&](int i) INLINE_LAMBDA { return weights[i][x] * load<Entry>(lut.entries + corners[i][x]); };
      store(sums[x], share(0) + share(1) + share(2) + share(3));
    }
    for (int x = 0; x < count; ++x) UNROLL for (int c = 0; c < 3; ++c) out[c][x] = sums[x][c];
  }
};
