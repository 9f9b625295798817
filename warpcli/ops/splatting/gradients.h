// The splat's gradients at one source pixel, for the CPU and the GPU alike. They are a gather from where it landed.
//
// Constants, beside those of the header: NEED_IMAGE, NEED_FLOW, NEED_WEIGHT.
#pragma once
#include "splatting/lists.h"

// The gradients of the flow and the weight are sums over the channels, of the image's values.
constexpr bool NEED_VALUES = NEED_FLOW || NEED_WEIGHT;

struct BackwardArgs {
  Tensor<const T> image;
  Tensor<const Real> flow, weight, total;
  Tensor<const T> out, grad;
  Tensor<T> d_image;
  Tensor<Real> d_flow, d_weight;
};

class Source {
 public:
  Source() = default;

  // `total(j, i)` is the weight that the pixel at that tap got in all.
  template <class Total> INLINE Source(const Footprint& at, Real weight, Total total) : dots{} {
    mass = !WEIGHTED ? 1 : at.live ? mass_of(weight) : 0;
    d_mass = Mode::MODE != Mode::softmax ? 1 : magnitude(weight) > LARGEST_EXPONENT ? 0 : mass;
    each_tap([&](int j, int i) INLINE_LAMBDA {
      inverses[j][i] = NORMALISED ? inverse_of(total(j, i)) : 1;
      parts[j][i] = add_tap(EMPTY_SUM, weigh(at.weight(j, i), mass), inverses[j][i]);
    });
  }

  // Gives one channel's gradient. `grad(j, i)` and `out(j, i)` are that channel's elements at a tap.
  template <class Grad, class Out> INLINE T add_channel(T value, Grad grad, Out out) {
    Real sum = 0;
    each_tap([&](int j, int i) INLINE_LAMBDA {
      sum = add_tap(sum, parts[j][i], widen(grad(j, i)));
      // More weight draws a mean towards this value, and away from all the others.
      if (NEED_VALUES) dots[j][i] += widen(grad(j, i)) * (NORMALISED ? widen(value) - widen(out(j, i)) : widen(value));
    });
    return narrow<T>(sum);
  }

  struct Rest { Vector flow; Real weight; };

  // The other gradients, over the channels that were added.
  INLINE Rest rest(const Footprint& at) const {
    Real scaled[2][2], d_weight = 0;
    each_tap([&](int j, int i) INLINE_LAMBDA {
      scaled[j][i] = add_tap(EMPTY_SUM, inverses[j][i], dots[j][i]);
      d_weight = add_tap(d_weight, at.weight(j, i), scaled[j][i]);
    });
    const Vector d_flow = at.flow_gradient(scaled);
    return {{mass * d_flow.u, mass * d_flow.v}, d_mass * d_weight};
  }

 private:
  Real mass, d_mass;  // the second is the first's derivative by the weight
  Real inverses[2][2], parts[2][2], dots[2][2];

  template <class Visit> static INLINE void each_tap(Visit visit) {
    UNROLL for (int j = 0; j < 2; ++j)
      UNROLL for (int i = 0; i < 2; ++i) visit(j, i);
  }
};
