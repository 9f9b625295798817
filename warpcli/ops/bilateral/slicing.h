// The mathematics of the bilateral slice, once for every kernel: where a pixel lies in the grid, and
// what the affine map found there does to it.
//
// Constants, beside those of the header:
//   PIXEL, GUIDE_PIXEL           the element types of the image and of the guide
//   INPUTS, OUTPUTS, HAS_OFFSET  the shape of the affine maps
#pragma once
#include "bilateral/guides.h"

using T = PIXEL;
using G = GUIDE_PIXEL;
using Real = RealOf<T>;

constexpr int COLUMNS = INPUTS + HAS_OFFSET, COEFFICIENTS = OUTPUTS * COLUMNS;
constexpr int PADDED = (COEFFICIENTS + 3) / 4 * 4;  // whole 16-byte words

// Unrolled, the channel loops keep their arrays in registers; for hundreds of channels nothing could.
#if INPUTS * OUTPUTS <= 64
#define EACH(i, count) UNROLL for (int i = 0; i < count; ++i)
#else
#define EACH(i, count) for (int i = 0; i < count; ++i)
#endif

// Integers count as 0..1.
template <class E> INLINE Real to_unit(E value) { return widen(value) * (Real(1) / WHITE<E>); }
template <class E> INLINE E from_unit(Real value) { return narrow<E>(value * WHITE<E>); }

template <class V> INLINE V lerp(V a, V b, V t) { return a + t * (b - a); }

// The two nodes on either side of a position, and how far it is from the first to the second.
struct Cell {
  int lower, upper;
  Real t;

  // Pixel i of `size` lies at (i + 0.5) * nodes / size - 0.5. Integers keep that exact for any size.
  static INLINE Cell of_pixel(i64 i, i64 size, i64 nodes) {
    const i64 numerator = greatest((2 * i + 1) * nodes - size, 0ll);
    const int lower = numerator / (2 * size);
    return {lower, least<int>(lower + 1, nodes - 1), Real(numerator - lower * 2 * size) / Real(2 * size)};
  }

  // The first pixel whose lower node is `node` or later.
  static INLINE int first_pixel(i64 node, i64 size, i64 nodes) {
    return node == 0 ? 0 : least(((2 * node + 1) * size + nodes - 1) / (2 * nodes), size);
  }

  // NaN counts as 0.
  static INLINE Cell at(Real position, int nodes) {
    position = clamp<Real>(position, 0, nodes - 1);
    const int lower = least(int(position), nodes - 1);
    return {lower, least(lower + 1, nodes - 1), position - lower};
  }
};

template <class V> INLINE V depth_of(V guide, int bins) { return guide * Real(bins) - Real(0.5); }

// `coefficient(k)` is the grid's channel k at this pixel.
template <class V, class Coefficient>
INLINE void apply(Coefficient coefficient, const V (&in)[INPUTS], V (&out)[OUTPUTS]) {
  EACH(o, OUTPUTS) {
    V sum = HAS_OFFSET ? coefficient(o * COLUMNS + INPUTS) : V{};
    EACH(i, INPUTS) sum += coefficient(o * COLUMNS + i) * in[i];
    out[o] = sum;
  }
}

struct ForwardArgs {
  Tensor<const T> image;
  Tensor<const G> guide;    // N,1,H,W
  Tensor<const Real> grid;  // N*K,D,Gh,Gw, dense
  Tensor<T> out;
};

template <class Sum> struct BackwardArgs {
  Tensor<const T> image;
  Tensor<const G> guide;
  Tensor<const Real> grid;
  Tensor<const T> grad;
  Tensor<T> d_image;
  Tensor<G> d_guide;
  Tensor<Sum> d_grid;
  Tensor<const double> scale;  // see include/sums.h
};

// One pixel's inputs.
struct Pixel {
  Real in[INPUTS], guide;

  template <class Args> static INLINE Pixel read(const Args& args, i64 n, int y, int x) {
    Pixel pixel;
    EACH(i, INPUTS) pixel.in[i] = to_unit(*args.image.at(n, i, y, x));
    pixel.guide = GUIDE_IS_GIVEN ? to_unit(*args.guide.at(n, 0, y, x)) : own_guide<Real>(args.guide.data, pixel.in);
    return pixel;
  }
};
