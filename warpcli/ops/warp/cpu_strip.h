// Locates the bilinear taps of a strip of pixels with AVX2 or AVX-512.
//
// Constants, beside those of the headers:
//   PAIRED_FLOW  u and v lie side by side, not in two planes
#pragma once
#include "include/simd.h"
#include "warp/cpu_common.h"

constexpr int STRIP = 256;

struct Strip {
  alignas(64) int offsets[STRIP];  // of the upper left tap, in bytes; 0 near the border
  alignas(64) float weights[2][2][STRIP];
  u32 near_border[STRIP / LANES];  // a bit for each pixel
  bool has_idle_taps;              // some weight is zero, as under a whole-pixel or a purely horizontal flow

  // A pixel is near the border unless `reach` pixels to the right of its first tap, and one below, are inside.
  INLINE Strip(const Tensor<const Real>& flow, i64 n, int y, int left, int count, int reach, int pixel_bytes,
               int row_bytes) {
    const float *us = flow.at(n, 0, y, left), *vs = flow.at(n, 1, y, left);
    const int columns = flow.w - reach, rows = flow.h - 1;
    Floats smallest_weight = splat(1.f);
    for (int i = 0; i < count; i += LANES) {
      const auto [u, v] =
          PAIRED_FLOW ? load_pairs(us + 2 * i) : Pair<Floats>{load<Floats>(us + i), load<Floats>(vs + i)};
      __builtin_prefetch(us + (PAIRED_FLOW ? 2 : 1) * (i + STRIP));  // for the next strip
      __builtin_prefetch(PAIRED_FLOW ? us + 2 * (i + STRIP) + LANES : vs + i + STRIP);
      const Floats whole_u = round_down(u), whole_v = round_down(v);
      // Unknown flow ends up far outside, like any other that is too long.
      const Words column = Words(to_ints(whole_u)) + Words(lane_numbers() + (left + i)),
                  row = Words(to_ints(whole_v)) + y;
      const Ints interior = (column < u32(columns)) & (row < u32(rows));
      store(offsets + i, Ints(row * row_bytes + column * pixel_bytes) & interior);
      near_border[i / LANES] = lanes_where(~interior);

      const Floats wx[] = {1 - (u - whole_u), u - whole_u}, wy[] = {1 - (v - whole_v), v - whole_v};
      UNROLL for (int tap = 0; tap < 4; ++tap) {
        const Floats weight = wy[tap / 2] * wx[tap % 2];
        store(weights[tap / 2][tap % 2] + i, weight);
        smallest_weight = least(weight, smallest_weight);
      }
    }
    has_idle_taps = !is_integer<T> && lanes_where(smallest_weight == 0);
  }
};

// The next output row will most likely need the image row below these taps. The hardware's own
// prefetcher loses track each time the flow steps from one row to another.
template <class E> INLINE void prefetch_below(const E* image, i64 stride_y, int offset) {
  __builtin_prefetch(reinterpret_cast<const u8*>(image + 2 * stride_y) + offset, 0, 2);
}
