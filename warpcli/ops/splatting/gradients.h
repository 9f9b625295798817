// The splat's gradients at a source pixel, for the CPU and the GPU alike. They are a gather from where it landed.
//
// Constants, beside those of the header: NEED_IMAGE, NEED_FLOW, NEED_WEIGHT.
#pragma once
#include "splatting/lists.h"

// The gradients of the flow and the weight are sums over the channels, of the image's values.
constexpr bool NEED_VALUES = NEED_FLOW || NEED_WEIGHT;

struct BackwardArgs {
  Tensor<const T> image;
  Tensor<const Real> flow, weight, total;
  Tensor<const OUT> out;
  Tensor<const T> grad;
  Tensor<T> d_image;
  Tensor<Real> d_flow, d_weight;
};

// What a pixel counts for, and the derivative of that by its weight. One whose flow is unknown counts for nothing.
template <class V> struct Mass { V value, slope; };

INLINE Mass<Real> mass_and_slope(Real weight, bool known) {
  if (!WEIGHTED) return {1, 0};
  const Real mass = known ? mass_of(weight) : 0;
  return {mass, Mode::MODE == Mode::linear ? 1 : magnitude(weight) > LARGEST_EXPONENT ? 0 : mass};
}

// A mean of one value is that value, whatever its weight. What rounding leaves between them, divided by a tiny share,
// would pass for a gradient. The linear mode cannot tell, since the others' weights may have cancelled.
template <class V> INLINE V unless_alone(V part, V inverse) {
  constexpr Real WHOLE = 1 - (same<Real, float> ? 0x1p-22 : 0x1p-51);
  return Mode::MODE == Mode::linear ? inverse : part >= WHOLE ? V{} : inverse;
}

// V is Real, or a SIMD vector with a pixel in each lane. `x` and `y` have the weights and the slopes of an Axis.
template <class V> class Source {
 public:
  struct Rest { V u, v, weight; };

  Source() = default;

  // `total(j, i)` is the weight that the pixel at that tap got in all.
  template <class A, class Total>
  INLINE Source(const A& x, const A& y, Mass<V> mass, Total total) : mass(mass), dots{} {
    each_tap([&](int j, int i) INLINE_LAMBDA {
      parts[j][i] = weigh(y.weight[j] * x.weight[i], mass.value);
      if (!NORMALISED) return;
      const V inverse = inverse_of(total(j, i));
      parts[j][i] = times(parts[j][i], inverse);
      inverses[j][i] = unless_alone(parts[j][i], inverse);
    });
  }

  // Gives one channel's gradient. `grad(j, i)` and `out(j, i)` are that channel's values at a tap.
  template <class Grad, class Out> INLINE V add_channel(V value, Grad grad, Out out) {
    V sum{};
    each_tap([&](int j, int i) INLINE_LAMBDA {
      const V gradient = grad(j, i);
      sum = add_tap(sum, parts[j][i], gradient);
      // More weight draws a mean towards this value, and away from all the others.
      if (NEED_VALUES) dots[j][i] += gradient * (NORMALISED ? value - out(j, i) : value);
    });
    return sum;
  }

  // The gradients of the flow and of the weight, over the channels that were added.
  template <class A> INLINE Rest rest(const A& x, const A& y) const {
    Rest sum{};
    each_tap([&](int j, int i) INLINE_LAMBDA {
      const V dot = NORMALISED ? times(inverses[j][i], dots[j][i]) : dots[j][i];
      sum = {add_tap(sum.u, y.weight[j] * x.slope[i], dot), add_tap(sum.v, y.slope[j] * x.weight[i], dot),
             add_tap(sum.weight, y.weight[j] * x.weight[i], dot)};
    });
    return {weigh(sum.u, mass.value), weigh(sum.v, mass.value), NEED_WEIGHT ? weigh(sum.weight, mass.slope) : V{}};
  }

 private:
  Mass<V> mass;
  V inverses[2][2], parts[2][2], dots[2][2];

  template <class Visit> static INLINE void each_tap(Visit visit) {
    UNROLL for (int j = 0; j < 2; ++j)
      UNROLL for (int i = 0; i < 2; ++i) visit(j, i);
  }
};
