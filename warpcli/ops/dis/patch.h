// A square of the first frame, and how well it matches the second. Brightness may differ by a constant.
//
// Sample n of a tensor is for the flow from frame n to the other. Constants: STRIDE (from one patch to the next).
#pragma once
#include "include/stage.h"

constexpr int PATCH = 6, AREA = PATCH * PATCH;
constexpr int OVERHANG = (PATCH - STRIDE) / 2;  // of the first patch, beyond the frame
constexpr int REACH = 16;                       // of the scan, in pixels each way
constexpr int STEPS = 8;                        // of a descent, at most

// These are in levels of grey, squared, as costs are.
constexpr float NOISE = 1;       // a gain of less means nothing
constexpr float DAMPING = 0.1f;  // keeps a flat patch, or one on a straight edge, from sliding away

// A vector that leaves the frame cannot be judged. It costs this share of the contrast, as a middling match does.
constexpr float OUTSIDE = 0.3f;
// A jump of FAR pixels or more costs this share.
constexpr float TOLL = 0.05f, FAR = 3;

// A vector, and the variance of the difference that it leaves.
struct Match {
  Vec vector;
  float cost;
};

constexpr float NO_MATCH = 3e38f;

INLINE float variance(float sum, float squares) {
  return greatest(squares - sum * sum * (1.f / AREA), 0.f) * (1.f / AREA);
}

struct Patch {
  const Grid<const float> second;
  const int top, left;
  float grey[PATCH + 2][PATCH + 2];  // with a rim, for the gradient
  float contrast;                    // its own variance
  Vec mean_slope;
  float xx, xy, yy;  // the inverse of the Hessian, which the inverse search need compute only once

  INLINE Patch(const Tensor<const float>& greys, int n, int row, int column)
      : second(greys, 1 - n), top(row * STRIDE - OVERHANG), left(column * STRIDE - OVERHANG) {
    const Grid<const float> first(greys, n);
    UNROLL for (int j = 0; j < PATCH + 2; ++j)
      UNROLL for (int i = 0; i < PATCH + 2; ++i) grey[j][i] = first.clamped(top + j - 1, left + i - 1);
    float sum = 0, squares = 0, uu = 0, uv = 0, vv = 0;
    Vec slopes{};
    UNROLL for (int j = 0; j < PATCH; ++j)
      UNROLL for (int i = 0; i < PATCH; ++i) {
        const Vec s = slope(j, i);
        sum += value(j, i), squares += squared(value(j, i));
        slopes = slopes + s, uu += s.u * s.u, uv += s.u * s.v, vv += s.v * s.v;
      }
    contrast = variance(sum, squares), mean_slope = slopes * (1.f / AREA);
    uu += DAMPING * AREA - slopes.u * mean_slope.u, vv += DAMPING * AREA - slopes.v * mean_slope.v;
    uv -= slopes.u * mean_slope.v;
    const float inverse = 1 / greatest(uu * vv - uv * uv, 1e-3f);
    xx = vv * inverse, xy = -uv * inverse, yy = uu * inverse;
  }

  INLINE float value(int j, int i) const { return grey[j + 1][i + 1]; }
  INLINE Vec slope(int j, int i) const {
    return Vec{grey[j + 1][i + 2] - grey[j + 1][i], grey[j + 2][i + 1] - grey[j][i + 1]} * 0.5f;
  }

  INLINE Vec centre() const { return place(top, left) + Vec{1, 1} * ((PATCH - 1) / 2.f); }
  INLINE bool leaves(Vec vector) const { return !second.covers(centre() + vector); }

  // The cost of a vector, and Gauss and Newton's step from it.
  INLINE float compare(Vec vector, Vec* step = nullptr) const {
    if (leaves(vector)) return OUTSIDE * contrast + NOISE;
    const int dx = floor_to_int(vector.u), dy = floor_to_int(vector.v);
    const float s = vector.u - dx, t = vector.v - dy;
    int columns[PATCH + 1];
    UNROLL for (int i = 0; i <= PATCH; ++i) columns[i] = clamp(left + dx + i, 0, second.w - 1);
    float above[PATCH], sum = 0, squares = 0;
    Vec pull{};
    UNROLL for (int j = 0; j <= PATCH; ++j) {
      const float* row = &second.clamped(top + dy + j, 0);
      float taps[PATCH + 1];
      UNROLL for (int i = 0; i <= PATCH; ++i) taps[i] = row[columns[i]];
      UNROLL for (int i = 0; i < PATCH; ++i) {
        const float below = taps[i] + s * (taps[i + 1] - taps[i]);
        if (j) {
          const float difference = above[i] + t * (below - above[i]) - value(j - 1, i);
          sum += difference, squares += squared(difference);
          if (step) pull = pull + slope(j - 1, i) * difference;
        }
        above[i] = below;
      }
    }
    pull = pull - mean_slope * sum;
    if (step) *step = {-xx * pull.u - xy * pull.v, -xy * pull.u - yy * pull.v};
    return variance(sum, squares);
  }

  // What another vector must gain, to be taken. On a repeating pattern, many fit about as well as the true one.
  INLINE float toll(Vec from, Vec to) const {
    return leaves(to) ? 0 : TOLL * contrast * least((to - from).square() / (FAR * FAR), 1.f);
  }

  // It stops at the first step that is no gain.
  INLINE Match descend(Vec start) const {
    Match best{start, NO_MATCH};
    Vec vector = start;
    for (int i = 0; i <= STEPS; ++i) {
      Vec step{};
      const float cost = compare(vector, &step);
      if (cost >= best.cost) break;
      best = {vector, cost}, vector = vector + step;
      const bool has_settled = step.square() < 1e-4f, has_strayed = (vector - start).square() > PATCH * PATCH;
      if (has_settled || has_strayed) break;
    }
    return best;
  }
};
