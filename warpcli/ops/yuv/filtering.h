// The mathematics of the conversion: which samples of one plane make up a sample of another.
//
// Constants:
//   FROM, TO                      the element types
//   FROM_X, FROM_Y, TO_X, TO_Y    the Axis of each side's second and third planes
#pragma once
#include "include/tensor.h"

// Sample i lies at `step * i + site`, in pixels.
struct Axis {
  int step;
  float site;
  INLINE constexpr Axis(int step = 1, float site = 0) : step(step), site(site) {}
};

// Catmull-Rom's cubic.
INLINE constexpr float cubic(float t) {
  t = t < 0 ? -t : t;
  return t < 1 ? (1.5f * t - 2.5f) * t * t + 1 : t < 2 ? ((-0.5f * t + 2.5f) * t - 4) * t + 2 : 0;
}

// Output `phases * k + phase` is a sum over the inputs from `stride * k - REACH` to `stride * k + REACH`.
constexpr int REACH = 4;
struct Filter {
  int phases, stride;
  float weights[2][2 * REACH + 1];

  INLINE constexpr Filter(Axis from, Axis to)
      : phases(from.step > to.step ? 2 : 1), stride(to.step > from.step ? 2 : 1), weights() {
    for (int phase = 0; phase < phases; ++phase)
      for (int tap = -REACH; tap <= REACH; ++tap) {
        const float distance = (to.step * phase + to.site - from.site) / from.step - tap;
        weights[phase][tap + REACH] = cubic(distance / stride) / stride;
      }
  }

  // `input(i)` may be asked for up to REACH + 1 samples past either end.
  template <class Input> INLINE float at(int k, int phase, Input input) const {
    float sum = -0.f;
    UNROLL for (int tap = -REACH; tap <= REACH; ++tap)
      if (weights[phase][tap + REACH] != 0) sum += weights[phase][tap + REACH] * input(stride * k + tap);
    return sum;
  }
};

struct Matrix {
  float rows[3][4], top;
  INLINE TO row(int i, float a, float b, float c) const {
    return narrow<TO>(least(rows[i][0] * a + (rows[i][1] * b + (rows[i][2] * c + rows[i][3])), top));
  }
};

struct Args {
  Tensor<const FROM> in[3];
  Tensor<const Matrix> matrix;
  Tensor<TO> out[3];
};

// From a first plane or a chroma plane, to a first plane or a chroma plane.
template <bool FROM_CHROMA, bool TO_CHROMA> INLINE constexpr Filter along_x() {
  return {FROM_CHROMA ? FROM_X : Axis(), TO_CHROMA ? TO_X : Axis()};
}
template <bool FROM_CHROMA, bool TO_CHROMA> INLINE constexpr Filter along_y() {
  return {FROM_CHROMA ? FROM_Y : Axis(), TO_CHROMA ? TO_Y : Axis()};
}
