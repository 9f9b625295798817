// The splat's gradients on a CPU. A task is one row of one sample, and is made in strips. Plain loops copy what
// a strip needs into dense arrays, whatever the dtype and the strides, and the arithmetic then runs on vectors.
//
// Constants, beside those of the headers: INDEX, which is int where offsets within a sample allow it, else i64.
#include "include/cpu.h"
#include "include/widest.h"
#include "splatting/gradients.h"

constexpr int LANES = WIDEST_VECTOR / sizeof(Real), STRIP = 128, VECTORS = STRIP / LANES, ROWS_AHEAD = 3;
typedef Real Reals __attribute__((vector_size(WIDEST_VECTOR)));

// A value for each pixel of a strip.
union Line {
  Real pixels[STRIP];
  Reals vectors[VECTORS];
};

// A bilinear Axis with the border `zeros`, for each pixel of a strip. At a border its two taps move inwards
// together, and leave their weights behind, so that one offset finds all four taps of a pixel.
struct Axes {
  int first[STRIP];
  Line weight[2], slope[2];

  INLINE void locate(int k, int pixel, Real flow, bool known, int size) {
    const Position position = Position::of(pixel, known ? flow : 0);
    first[k] = greatest(least(position.whole, size - 2), 0);
    UNROLL for (int i = 0; i < 2; ++i) {
      const int side = known & (first[k] + i < size) ? first[k] + i - position.whole : -1;
      weight[i].pixels[k] = side == 0 ? 1 - position.fraction : side == 1 ? position.fraction : 0;
      slope[i].pixels[k] = side == 0 ? -1 : side == 1 ? 1 : 0;
    }
  }

  struct Lanes { Reals weight[2], slope[2]; };
  INLINE Lanes of(int v) const {
    return {{weight[0].vectors[v], weight[1].vectors[v]}, {slope[0].vectors[v], slope[1].vectors[v]}};
  }
};

// One channel of a tensor at each pixel's four taps.
struct Taps {
  INDEX offsets[STRIP];
  Line lines[4];

  template <class E> INLINE void locate(const Tensor<const E>& tensor, const Axes& x, const Axes& y) {
    const INDEX stride_y = tensor.stride_y, stride_x = tensor.stride_x;
    for (int k = 0; k < STRIP; ++k) offsets[k] = y.first[k] * stride_y + x.first[k] * stride_x;
  }

  template <class E> INLINE void read(const Tensor<const E>& tensor, i64 n, int c, int count) {
    struct Pair { E taps[2]; } pairs[2][STRIP];
    const i64 right = tensor.w > 1 ? tensor.stride_x : 0;
    const E* const rows[] = {tensor.at(n, c, 0, 0), tensor.at(n, c, tensor.h > 1, 0)};
    // The rows of pixels to come will most likely need the rows below these taps.
    for (int k = 0; k < count; k += 8) __builtin_prefetch(rows[1] + offsets[k] + ROWS_AHEAD * tensor.stride_y, 0, 2);
    for (int k = 0; k < count; ++k)
      UNROLL for (int j = 0; j < 2; ++j) {
        const E* tap = rows[j] + offsets[k];
        pairs[j][k] = right == 1 ? load<Pair>(tap) : Pair{tap[0], tap[right]};
      }
    for (int k = 0; k < count; ++k)
      UNROLL for (int tap = 0; tap < 4; ++tap) lines[tap].pixels[k] = widen(pairs[tap / 2][k].taps[tap % 2]);
  }

  INLINE auto of(int v) const { return [this, v](int j, int i) INLINE_LAMBDA { return lines[2 * j + i].vectors[v]; }; }
};

class Strip {
 public:
  void make(const BackwardArgs& args, i64 sample, int row, int start) {
    n = sample, y = row, left = start, count = least<int>(STRIP, args.image.w - left);
    const int vectors = (count + LANES - 1) / LANES;
    locate(args);
    for (int v = 0; v < vectors; ++v)
      sources[v] = {across.of(v), down.of(v), {masses.vectors[v], mass_slopes.vectors[v]}, totals.of(v)};

    for (int c = 0; c < args.image.c; ++c) {
      grads.read(args.grad, n, c, count);
      if (NEED_VALUES) read(args.image, c, values);
      if (NEED_VALUES && NORMALISED) outs.read(args.out, n, c, count);
      for (int v = 0; v < vectors; ++v)
        values.vectors[v] = sources[v].add_channel(values.vectors[v], grads.of(v), outs.of(v));
      if (NEED_IMAGE) write(args.d_image, c, values);
    }

    for (int v = 0; NEED_VALUES && v < vectors; ++v) {
      const auto rest = sources[v].rest(across.of(v), down.of(v));
      us.vectors[v] = rest.u, vs.vectors[v] = rest.v, values.vectors[v] = rest.weight;
    }
    if (NEED_FLOW) write(args.d_flow, 0, us), write(args.d_flow, 1, vs);
    if (NEED_WEIGHT) write(args.d_weight, 0, values);
  }

 private:
  i64 n;
  int y, left, count;
  Line us, vs, masses, mass_slopes, values;
  Axes across, down;
  Taps totals, grads, outs;
  Source<Reals> sources[VECTORS];

  INLINE bool known(int k) const { return is_known(us.pixels[k]) & is_known(vs.pixels[k]); }

  INLINE void locate(const BackwardArgs& args) {
    const int width = args.image.w, height = args.image.h, row = y, start = left;
    read(args.flow, 0, us), read(args.flow, 1, vs);
    for (int k = 0; k < STRIP; ++k) {
      across.locate(k, start + k, us.pixels[k], known(k), width);
      down.locate(k, row, vs.pixels[k], known(k), height);
    }
    if (WEIGHTED) read(args.weight, 0, values);
    for (int k = 0; k < count; ++k) {
      const Mass<Real> mass = mass_and_slope(values.pixels[k], known(k));
      masses.pixels[k] = mass.value, mass_slopes.pixels[k] = mass.slope;
    }
    grads.locate(args.grad, across, down);
    if (!NORMALISED) return;
    outs.locate(args.out, across, down), totals.locate(args.total, across, down);
    totals.read(args.total, n, 0, count);
  }

  // Gives the strip's own elements. It is too short for the processor's prefetcher to follow.
  template <class E> INLINE E* fetch_below(const Tensor<E>& tensor, int c) const {
    for (int k = 0; k < count; k += 16) __builtin_prefetch(tensor.at(n, c, y + 1, left + k), 0, 2);
    return tensor.at(n, c, y, left);
  }

  template <class E> INLINE void read(const Tensor<const E>& tensor, int c, Line& __restrict line) const {
    const E* row = fetch_below(tensor, c);
    each_element(count, tensor.stride_x, [&](int k, i64 at) INLINE_LAMBDA { line.pixels[k] = widen(row[at]); });
  }

  template <class E> INLINE void write(const Tensor<E>& tensor, int c, const Line& __restrict line) const {
    E* row = fetch_below(tensor, c);
    each_element(count, tensor.stride_x, [&](int k, i64 at) INLINE_LAMBDA { row[at] = narrow<E>(line.pixels[k]); });
  }
};

KERNEL(const BackwardArgs* shared, i64 first, i64 last) {
  const BackwardArgs args = *shared;
  Strip strip{};
  for (i64 task = first; task < last; ++task)
    for (int left = 0; left < args.image.w; left += STRIP)
      strip.make(args, task / args.image.h, task % args.image.h, left);
}
