// The mathematics of the bilateral slice, once for every kernel: where a pixel lies in the grid, and
// what the affine map found there does to it.
//
// Constants, beside those of the header:
//   PIXEL, GUIDE_PIXEL           the element types of the image and of the guide
//   INPUTS, OUTPUTS, HAS_OFFSET  the shape of the affine maps
//   FORM                         one of `Form`
#pragma once
#include "bilateral/guides.h"

using T = PIXEL;
using G = GUIDE_PIXEL;
using Real = RealOf<T>;

// What the grid holds. Only the first has gradients.
enum class Form {
  affine,
  brightness,  // affine maps from RGB to RGB, of which a pixel takes only the brightness
  gains,       // three that turn no hue: on the pixel, on the colourfulness of a dull one, and on the way to its grey
};

constexpr int COLUMNS = INPUTS + HAS_OFFSET, COEFFICIENTS = Form::FORM == Form::gains ? 3 : OUTPUTS * COLUMNS;
constexpr int PADDED = (COEFFICIENTS + 3) / 4 * 4;  // whole 16-byte words

// Unrolled, the channel loops keep their arrays in registers; for hundreds of channels nothing could. The GPU's
// kernels that work on runs are not chosen for so many.
#if INPUTS * OUTPUTS <= 64 || defined(RUN)
#define EACH(i, count) UNROLL for (int i = 0; i < count; ++i)
#else
#define EACH(i, count) for (int i = 0; i < count; ++i)
#endif

// Integers count as 0..1.
template <class E> INLINE Real to_unit(E value) { return widen(value) * (Real(1) / WHITE<E>); }
template <class E> INLINE E from_unit(Real value) { return narrow<E>(value * WHITE<E>); }

template <class V> INLINE V lerp(V a, V b, V t) { return a + t * (b - a); }

// Divides numbers that are not negative, which takes fewer instructions.
template <class Index> INLINE Index quotient(Index a, Index b) {
  using Unsigned = Either<sizeof(Index) == 4, u32, u64>;
  return Unsigned(a) / Unsigned(b);
}

// The two nodes on either side of a position, and how far it is from the first to the second.
struct Cell {
  int lower, upper;
  Real t;
};

// One axis of the grid, along which 0..1 covers `span` cells. The outer nodes lie half a cell inside 0 and 1, or
// with `align_corners` on them. Pixel i of `size` is at (i + 0.5) / size.
struct Axis {
  int nodes, span;

  INLINE Axis(int nodes, bool align_corners) : nodes(nodes), span(nodes - (align_corners && nodes > 1)) {}

  // The distance from 0 to the first node, in half cells.
  INLINE int margin() const { return 1 + span - nodes; }

  // In cells from the first node, and never past the outer nodes. NaN counts as 0.
  template <class V> INLINE V position(V value) const {
    return clamp(value * Real(span) - Real(0.5) * margin(), V{}, Real(nodes - 1) - V{});
  }

  INLINE Cell cell(Real value) const {
    const Real at = position(value);
    const int lower = least(int(at), nodes - 1);
    return {lower, least(lower + 1, nodes - 1), at - lower};
  }

  // How far pixel i lies past a node, in cells times 2 * size. That is a whole number, which keeps it exact for any
  // size. An Index must hold 2 * size * (nodes + 1).
  template <class Index> INLINE Index past(int node, int i, Index size) const {
    return (2 * Index(i) + 1) * span - (2 * node + margin()) * size;
  }

  template <class Index> INLINE Cell cell_of_pixel(int i, Index size) const {
    const Index from_first = greatest<Index>(past(0, i, size), 0);
    const int lower = quotient(from_first, 2 * size);
    return {lower, least(lower + 1, nodes - 1), Real(from_first - lower * 2 * size) / Real(2 * size)};
  }

  // The first pixel that lies on `node` or past it, or `size` if none does.
  template <class Index> INLINE int first_pixel(int node, Index size) const {
    return node < 0 ? 0 : least<Index>(quotient<Index>((2 * node + margin()) * size + span - 1, 2 * span), size);
  }
};

// The guide runs along z. A grid of gains has its outer bins on black and white, so that it can keep both.
struct Axes {
  Axis z, y, x;

  template <class Args> INLINE explicit Axes(const Args& args)
      : z(args.grid.c, args.align_corners || Form::FORM == Form::gains),
        y(args.grid.h, args.align_corners),
        x(args.grid.w, args.align_corners) {}
};

// `coefficient(k)` is the grid's channel k at this pixel.
template <class V, class Coefficient> INLINE V output(int o, Coefficient coefficient, const V (&in)[INPUTS]) {
  V sum = HAS_OFFSET ? coefficient(o * COLUMNS + INPUTS) : V{};
  EACH(i, INPUTS) sum += coefficient(o * COLUMNS + i) * in[i];
  return sum;
}

// Scales `in` to the luma of `out`, but clips no channel. Next to black a colour is mostly noise, so what the largest
// gain leaves is made up with grey.
template <class V> INLINE void keep_colour(const V (&in)[INPUTS], V (&out)[OUTPUTS]) {
  constexpr Real MOST_GAIN = 32;
  V own{}, wanted{}, top = V{} + Real(1e-6);
  EACH(c, INPUTS) {
    own += Real(luma_weight(c)) * in[c], top = greatest(in[c], top);
    wanted += Real(luma_weight(c)) * clamp(out[c], V{}, greatest(in[c], V{} + 1));
  }
  own = greatest(own, V{} + Real(1e-9));
  const V grey = greatest(wanted - MOST_GAIN * own, V{});
  const V gain = least((wanted - grey) / own, (greatest(top, V{} + 1) - grey) / top);
  EACH(c, INPUTS) out[c] = gain * in[c] + grey;
}

template <class V, class Coefficient>
INLINE void apply(Coefficient coefficient, const V (&in)[INPUTS], V (&out)[OUTPUTS]) {
  if constexpr (Form::FORM == Form::gains) {
    // The spread moves each channel away from the brightest: the less, the purer the colour, so that none goes
    // below black.
    const Extremes<V> range(in);
    const V gain = coefficient(0), spread = coefficient(1) * range.bottom / greatest(range.top, V{} + Real(1e-6));
    const V greying = coefficient(2);
    V within[INPUTS], luma{};
    EACH(c, INPUTS) within[c] = clamp(in[c], V{}, V{} + 1), luma += Real(luma_weight(c)) * within[c];
    EACH(c, INPUTS) out[c] = gain * in[c] + spread * (within[c] - range.top) + greying * (luma - within[c]);
  } else {
    EACH(o, OUTPUTS) out[o] = output(o, coefficient, in);
    if constexpr (Form::FORM == Form::brightness) keep_colour(in, out);
  }
}

struct ForwardArgs {
  Tensor<const T> image;
  Tensor<const G> guide;    // N,1,H,W
  Tensor<const Real> grid;  // N*K,D,Gh,Gw, dense
  Tensor<T> out;
  i64 align_corners;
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
  i64 align_corners;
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
