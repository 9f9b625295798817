// Where a vector of flow leads, once for the warp and the splat: which pixels it reaches, and with what weights.
//
// Constants: PIXEL (the element type), INTERPOLATION.
#pragma once
#include "include/tensor.h"

using T = PIXEL;
using Real = RealOf<T>;

enum class Border : i64 { blank, zeros, edge, reflect, unreached };  // the last: all taps are known to be inside
enum Interpolation { nearest = 1, bilinear = 2, bicubic = 4 };
constexpr int TAPS = INTERPOLATION;  // along each axis

struct Vector { Real u, v; };

// Where a pixel lands along one axis. The pixel's own index is added as an integer: in a float,
// `x + u` would keep three digits fewer at 1080p.
struct Position {
  int whole;
  Real fraction;

  static INLINE Position of(int pixel, Real flow) {
    const int step = floor_to_int(flow);
    return {pixel + step, flow - step};
  }
};

INLINE int mirror(int index, int size) {
  if (within(index, size)) return index;
  const u32 period = greatest(2 * (size - 1), 1), phase = u32(index < 0 ? -index : index) % period;
  return least(phase, period - phase);
}

// The taps along one axis.
struct Axis {
  int index[TAPS];  // always inside the image
  Real weight[TAPS];
  Real slope[TAPS];  // the weight's derivative by the flow

  Axis() = default;
  INLINE Axis(Position position, int size, Border border, bool live) {
    const Real t = position.fraction, s = 1 - t;
    int first = position.whole;
    if constexpr (TAPS == nearest) {
      first += t >= Real(0.5);
      weight[0] = 1, slope[0] = 0;
    } else if constexpr (TAPS == bilinear) {
      weight[0] = s, slope[0] = -1;
      weight[1] = t, slope[1] = 1;
    } else {
      constexpr Real a = -0.75;
      first -= 1;
      weight[0] = a * t * s * s, slope[0] = a * s * (s - 2 * t);
      weight[1] = ((a + 2) * t - (a + 3)) * t * t + 1, slope[1] = (3 * (a + 2) * t - 2 * (a + 3)) * t;
      weight[2] = ((a + 2) * s - (a + 3)) * s * s + 1, slope[2] = (2 * (a + 3) - 3 * (a + 2) * s) * s;
      weight[3] = a * s * t * t, slope[3] = a * t * (2 * s - t);
    }
    UNROLL for (int i = 0; i < TAPS; ++i) {
      if (border == Border::unreached) index[i] = first + i;
      else index[i] = border == Border::reflect ? mirror(first + i, size) : clamp(first + i, 0, size - 1);
      if (!live || (border == Border::zeros && !within(first + i, size))) weight[i] = slope[i] = 0;
    }
  }
};

// A tap of no weight is left out, not multiplied by zero, or an infinity or NaN in the image would
// spread to its neighbours. This also serves SIMD vectors.
template <class V> INLINE V add_tap(V sum, V weight, V value) {
  if constexpr (is_integer<T>) return sum + weight * value;
  else return weight != 0 ? sum + weight * value : sum;
}

// The only sum that leaves every first tap as it is: 0 + -0 would lose a sign.
constexpr Real EMPTY_SUM = -0.0;

// The TAPS x TAPS pixels that one output pixel reads. One that is blanked or unknown has no weights.
struct Footprint {
  Axis x, y;
  bool live;

  static INLINE Footprint of(int column, int row, Vector flow, int width, int height, Border border) {
    const bool known = is_known(flow.u) && is_known(flow.v);
    const Position px = Position::of(column, known ? flow.u : 0), py = Position::of(row, known ? flow.v : 0);
    const bool live = known && (border != Border::blank || (within(px.whole, width) && within(py.whole, height)));
    return {Axis(px, width, border, live), Axis(py, height, border, live), live};
  }

  // For a position whose taps are all known to be inside the image.
  static INLINE Footprint inside(Position x, Position y) {
    return {Axis(x, 0, Border::unreached, true), Axis(y, 0, Border::unreached, true), true};
  }

  INLINE Real weight(int j, int i) const { return y.weight[j] * x.weight[i]; }

  // `tap(j, i)` is the value in row j and column i of the footprint.
  template <class Tap> INLINE Real blend(Tap tap) const {
    Real sum = live ? EMPTY_SUM : 0;
    UNROLL for (int j = 0; j < TAPS; ++j)
      UNROLL for (int i = 0; i < TAPS; ++i) sum = add_tap(sum, weight(j, i), tap(j, i));
    return sum;
  }

  // `dots[j][i]` is the dot product, over the channels, of that tap with the output's gradient.
  INLINE Vector flow_gradient(const Real (&dots)[TAPS][TAPS]) const {
    Vector sum{};
    UNROLL for (int j = 0; j < TAPS; ++j)
      UNROLL for (int i = 0; i < TAPS; ++i)
        sum = {add_tap(sum.u, y.weight[j] * x.slope[i], dots[j][i]),
               add_tap(sum.v, y.slope[j] * x.weight[i], dots[j][i])};
    return sum;
  }
};
