// The splat, for the CPU and the GPU alike, as a gather.
//
// Adding each pixel to its four neighbours would take 4 * (C + 1) atomics, whose order changes the
// rounding. Instead each pixel joins the list of the cell that it lands in, with one exchange. Each
// output pixel then walks the lists of its four cells, and sums in doubles, where the order of a list
// changes nothing that the output can hold.
//
// Constants: PIXEL, CHANNELS (or 0 to read the count from the arguments).
#pragma once
#include "include/tensor.h"

using T = PIXEL;
using Real = RealOf<T>;

struct Vector { Real u, v; };
enum class Phase : i64 { clear, link, gather };

constexpr int END = -1;
constexpr int GROUP = CHANNELS ? CHANNELS : 4;

struct Args {
  Tensor<const T> image;
  Tensor<const Vector> flow;
  Tensor<int> scratch;
  Tensor<T> out;
  Phase phase;

  // Cell (y, x) lies between the pixel centres y - 1 and y, and x - 1 and x.
  INLINE int* head(int y, int x) const { return scratch.data + y * scratch.w + x; }
  INLINE int* link(int pixel) const { return scratch.data + scratch.h * scratch.w + pixel; }

  // The head of the list that a pixel joins; null if its flow is unknown or leads outside.
  INLINE int* landing(int y, int x) const {
    const auto [u, v] = flow.data[y * int(image.w) + x];
    if (!(u >= -1e9f && u <= 1e9f && v >= -1e9f && v <= 1e9f)) return nullptr;
    const int row = y + floor_to_int(v) + 1, column = x + floor_to_int(u) + 1;
    return within(row, scratch.h) && within(column, scratch.w) ? head(row, column) : nullptr;
  }

  INLINE void gather(int y, int x) const {
    const i64 channels = CHANNELS ? CHANNELS : image.c;
    int heads[4];
    UNROLL for (int cell = 0; cell < 4; ++cell) heads[cell] = *head(y + cell / 2, x + cell % 2);
    for (int first = 0; first < channels; first += GROUP) {
      double sums[GROUP] = {}, total = 0;
      UNROLL for (int cell = 0; cell < 4; ++cell)
        for (int pixel = heads[cell]; pixel != END; pixel = *link(pixel)) {
          const auto [u, v] = flow.data[pixel];
          const Real across = u - floor_to_int(u), down = v - floor_to_int(v);
          const double weight = (cell / 2 ? 1 - down : down) * (cell % 2 ? 1 - across : across);
          if (!is_integer<T> && weight == 0) continue;  // or an infinity would spread to its neighbours
          total += weight;
          UNROLL for (int c = 0; c < GROUP; ++c)
            sums[c] += weight * widen(image.data[pixel * channels + least<i64>(first + c, channels - 1)]);
        }
      const double scale = total > 0 ? 1 / total : 0;
      UNROLL for (int c = 0; c < GROUP; ++c)
        if (first + c < channels) out.data[(y * image.w + x) * channels + first + c] = narrow<T>(sums[c] * scale);
    }
  }
};
