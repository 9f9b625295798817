// The guides that a kernel computes from the pixel itself, so that no guide image is ever stored.
//
// Constants: INPUTS; GUIDE, which is one of these kinds; and KNOTS, those of a curve that have a slope.
#pragma once
#include "include/tensor.h"

enum class Guide { given, luma, tone, curves, pointwise };
constexpr bool GUIDE_IS_GIVEN = Guide::GUIDE == Guide::given;

// Rec. 601; an image with fewer than three channels is its own guide.
INLINE constexpr double luma_weight(int c) {
  return INPUTS < 3 ? c == 0 : c == 0 ? 0.299 : c == 1 ? 0.587 : c == 2 ? 0.114 : 0;
}

// HDRNet's two guides, as guides.py packs them. They arrive in place of the guide image.
constexpr int FEATURES = 16;
struct alignas(16) Curves { float affine[3][4], shifts[3][FEATURES], slopes[3][FEATURES], bias; };
struct alignas(16) Pointwise { float affine[FEATURES][4], weights[FEATURES], bias; };

// The brightest and the dimmest channel of a pixel, each within 0..1. V is Real or a SIMD vector.
template <class V> struct Extremes {
  V top = {}, bottom = V{} + 1;

  INLINE explicit Extremes(const V (&in)[INPUTS]) {
    UNROLL for (int c = 0; c < INPUTS; ++c) top = greatest(in[c], top), bottom = least(in[c], bottom);
    top = least(top, V{} + 1), bottom = greatest(bottom, V{});
  }
};

template <class V> INLINE V square_root(V value) {
  if constexpr (same<V, double>) return MATH(sqrt)(value);
  else if constexpr (same<V, float>) return MATH(sqrtf)(value);
  else {
    UNROLL for (u32 lane = 0; lane < sizeof(V) / sizeof(float); ++lane) value[lane] = MATH(sqrtf)(value[lane]);
    return value;
  }
}

// exp(-x) as the 32nd power of a short series: good to 1e-6, and made only of what a SIMD vector has.
template <class V> INLINE V sigmoid(V x) {
  const V t = clamp(x, V{} - 16, V{} + 16) * (-1.f / 32);
  V power = 1 + t * (1 + t * (1.f / 2 + t * (1.f / 6 + t * (1.f / 24 + t * (1.f / 120)))));
  UNROLL for (int i = 0; i < 5; ++i) power *= power;
  return 1 / (1 + power);
}

// The guides of COUNT pixels together, so that each weight is loaded once. V is Real or a SIMD vector.
template <class Real, class V, int COUNT>
INLINE void own_guides(const void* weights, const V (&in)[COUNT][INPUTS], V (&guides)[COUNT]) {
  const auto each = [](auto visit) INLINE_LAMBDA { UNROLL for (int p = 0; p < COUNT; ++p) visit(p); };
  const auto affine = [&](const auto& row, int p) INLINE_LAMBDA {
    V sum = V{} + Real(row[3]);
    UNROLL for (int c = 0; c < least(INPUTS, 3); ++c) sum += Real(row[c]) * in[p][c];
    return sum;
  };
  if constexpr (Guide::GUIDE == Guide::curves) {
    const Curves& curves = *static_cast<const Curves*>(weights);
    each([&](int p) INLINE_LAMBDA { guides[p] = V{} + Real(curves.bias); });
    UNROLL for (int c = 0; c < 3; ++c) {
      V values[COUNT], sums[COUNT] = {};
      each([&](int p) INLINE_LAMBDA { values[p] = affine(curves.affine[c], p); });
      UNROLL for (int k = 0; k < KNOTS; ++k)
        each([&](int p) INLINE_LAMBDA {
          sums[p] += Real(curves.slopes[c][k]) * greatest(values[p], Real(curves.shifts[c][k]) - V{});
        });
      each([&](int p) INLINE_LAMBDA { guides[p] += sums[p]; });
    }
  } else if constexpr (Guide::GUIDE == Guide::pointwise) {
    const Pointwise& network = *static_cast<const Pointwise*>(weights);
    each([&](int p) INLINE_LAMBDA { guides[p] = V{} + Real(network.bias); });
    UNROLL for (int k = 0; k < FEATURES; ++k)
      each([&](int p) INLINE_LAMBDA {
        guides[p] += Real(network.weights[k]) * greatest(affine(network.affine[k], p), V{});
      });
    each([&](int p) INLINE_LAMBDA { guides[p] = sigmoid(guides[p]); });
  } else if constexpr (Guide::GUIDE == Guide::tone) {
    // The root gives the shadows more bins, where a gain changes fastest.
    each([&](int p) INLINE_LAMBDA {
      const V level = Extremes<V>(in[p]).top;
      guides[p] = (level + square_root(level)) * Real(0.5);
    });
  } else {
    const Real luma[] = {Real(luma_weight(0)), Real(luma_weight(1)), Real(luma_weight(2)), -0.0};
    each([&](int p) INLINE_LAMBDA { guides[p] = INPUTS < 3 ? in[p][0] : affine(luma, p); });
  }
}

template <class Real, class V> INLINE V own_guide(const void* weights, const V (&in)[INPUTS]) {
  V guide[1];
  own_guides<Real>(weights, reinterpret_cast<const V(&)[1][INPUTS]>(in), guide);
  return guide[0];
}
