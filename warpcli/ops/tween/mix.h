// A weighted mean of bicubic samples.
//
// Constants: PIXEL, CHANNELS, ALPHA (the last channel is straight alpha), LABELS (values may only be copied).
#pragma once
#include "include/stage.h"

using T = PIXEL;
using Real = RealOf<T>;

struct Pixel { T values[CHANNELS]; };

// Four numbers, which a CPU works on at once.
#ifdef __CUDACC__
struct Quad {
  Real lanes[4];

  INLINE Real operator[](int i) const { return lanes[i]; }
  INLINE Quad operator+(Quad q) const { return {lanes[0] + q[0], lanes[1] + q[1], lanes[2] + q[2], lanes[3] + q[3]}; }
  INLINE Quad operator*(Real f) const { return {lanes[0] * f, lanes[1] * f, lanes[2] * f, lanes[3] * f}; }
};
#else
typedef Real Quad __attribute__((vector_size(4 * sizeof(Real))));
#endif

template <class E> INLINE Quad widen_four(const E* values) {
#ifndef __CUDACC__
  typedef int Ints __attribute__((vector_size(16)));
  if constexpr (is_integer<E>) return __builtin_convertvector(Ints{values[0], values[1], values[2], values[3]}, Quad);
#endif
  return Quad{widen(values[0]), widen(values[1]), widen(values[2]), widen(values[3])};
}

// The weights of Keys' cubic with a = -0.75, as in the warp.
INLINE Quad cubic(Real t) {
  return ((Quad{-0.75, 1.25, -1.25, 0.75} * t + Quad{1.5, -2.25, 1.5, -0.75}) * t + Quad{-0.75, 0, 0.75, 0}) * t +
         Quad{0, 1, 0, 0};
}

// The colour of a clear pixel must not show.
INLINE Real premultiplied(const Pixel& pixel, int c) {
  return widen(pixel.values[c]) * (ALPHA && c < CHANNELS - 1 ? widen(pixel.values[CHANNELS - 1]) : 1);
}

struct Mix {
  Real sums[CHANNELS] = {};
  const Pixel* heaviest = nullptr;
  float most = -1, total = 0;

  INLINE void add(Grid<const Pixel> frame, Vec position, float share) {
    const Vec at = frame.inside(position);
    if (share > most) most = share, heaviest = &frame.under(at);
    if (LABELS) return;
    total += share;
    const int x = int(at.u), y = int(at.v);
    const Quad across = cubic(at.u - x), down = cubic(at.v - y);
    Real samples[CHANNELS] = {};
    if (!ALPHA && x >= 1 && x < frame.w - 2 && y >= 1 && y < frame.h - 2) {
      // The four pixels of a row lie together, as CHANNELS quads.
      Quad columns[CHANNELS];
      UNROLL for (int q = 0; q < CHANNELS; ++q) {
        const auto row = [&](int j) INLINE_LAMBDA {
          return widen_four((const T*)&frame(y - 1 + j, x - 1) + 4 * q) * down[j];
        };
        columns[q] = row(0) + row(1) + row(2) + row(3);
      }
      UNROLL for (int k = 0; k < 4 * CHANNELS; ++k)
        samples[k % CHANNELS] += across[k / CHANNELS] * columns[k / 4][k % 4];
    } else {
      UNROLL for (int k = 0; k < 16; ++k) {
        const Pixel& tap = frame.clamped(y - 1 + k / 4, x - 1 + k % 4);
        UNROLL for (int c = 0; c < CHANNELS; ++c) samples[c] += down[k / 4] * across[k % 4] * premultiplied(tap, c);
      }
    }
    UNROLL for (int c = 0; c < CHANNELS; ++c)
      sums[c] += share * (is_integer<T> ? samples[c] : calmed(samples[c], frame, y, x, c));
  }

  // A cubic rings, and beside a highlight in linear light that is a black rim. So floats stay between their neighbours.
  INLINE static Real calmed(Real sample, Grid<const Pixel> frame, int y, int x, int c) {
    Real low = premultiplied(frame(y, x), c), high = low;
    UNROLL for (int k = 1; k < 4; ++k) {
      const Real value = premultiplied(frame.clamped(y + k / 2, x + k % 2), c);
      low = least(low, value), high = greatest(high, value);
    }
    return sample - sample != 0 ? sample : clamp(sample, low, high);
  }

  // The heaviest sample stands in where a sum has no alpha, or is no number, as beside an infinite depth.
  INLINE Pixel result(Real top) const {
    Pixel pixel = *heaviest;
    UNROLL for (int c = 0; c < CHANNELS && !LABELS; ++c) {
      const bool is_weighted = ALPHA && c < CHANNELS - 1;
      if (is_weighted && !(sums[CHANNELS - 1] > total * WHITE<T> / 1024)) continue;
      const Real value = sums[c] / (is_weighted ? sums[CHANNELS - 1] : total);
      if (is_integer<T>) pixel.values[c] = narrow<T>(least(value, top));
      else if (value - value == 0) pixel.values[c] = narrow<T>(value);
    }
    return pixel;
  }
};
