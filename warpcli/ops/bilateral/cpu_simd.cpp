// The slice with AVX2 or AVX-512, a pixel to a lane. A task is one row of one sample.
//
// All pixels between two nodes read the same few numbers, so a coefficient's bins sit in a register and
// each lane picks its own with a permute, not a gather. A pixel always blends one even and one odd bin.
// Keeping those in two tables halves the permute's span, to what AVX2 does within 128 bits, at four
// times the speed on AMD.
//
// Constants, beside those of the headers:
//   BINS                  the grid's depth, at most 16
//   IN_STEP, OUT_STEP     the distance between pixels if the rows are dense, else 0
#include "bilateral/cpu_common.h"
#include "include/simd.h"

constexpr int HALF = BINS <= 8 ? 4 : 8;  // entries in the table of the even, or of the odd, bins
constexpr int STRIP = 256;

struct ByParity {
  static INLINE i64 node_size(i64) { return COEFFICIENTS * 2 * HALF; }
  static INLINE i64 index(i64 node, i64 z, i64 k, i64) {
    return ((node * COEFFICIENTS + k) * 2 + z % 2) * HALF + z / 2;
  }
};

INLINE Floats pick(const float* table, Ints entry) {
#ifdef __AVX512F__
  if (HALF == 4) return _mm512_permutevar_ps(_mm512_broadcast_f32x4(_mm_loadu_ps(table)), Bits(entry));
  return _mm512_permutexvar_ps(Bits(entry), _mm512_castps256_ps512(_mm256_loadu_ps(table)));
#else
  if (HALF == 4) return _mm256_permutevar_ps(_mm256_broadcast_ps(reinterpret_cast<const __m128*>(table)), Bits(entry));
  return _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), Bits(entry));
#endif
}

// Planes of floats, whatever the tensors hold. A vector may run past the strip's end.
struct Strip {
  alignas(64) float in[INPUTS][STRIP + LANES], guide[STRIP + LANES], out[OUTPUTS][STRIP + LANES];
};

// The compiler vectorises these two, given the pixels' step as a constant.
INLINE void read_strip(const Frame<const T, IN_STEP>& image, int y, int start, int count, Strip& __restrict strip) {
  const T* __restrict row = image.at(0, y, start);
  for (i64 x = 0; x < count; ++x)
    EACH(i, INPUTS) strip.in[i][x] = to_unit(row[x * image.stride_x + i * image.stride_c]);
}

INLINE void write_strip(const Frame<T, OUT_STEP>& out, int y, int start, int count, const Strip& __restrict strip) {
  T* __restrict row = out.at(0, y, start);
  if (OUT_STEP > 1)
    for (i64 x = 0; x < count; ++x) EACH(o, OUTPUTS) row[x * OUT_STEP + o] = from_unit<T>(strip.out[o][x]);
  else
    EACH(o, OUTPUTS)
      for (i64 x = 0; x < count; ++x) row[x * out.stride_x + o * out.stride_c] = from_unit<T>(strip.out[o][x]);
}

// A pass of its own: beside the slice, a learnt guide's long chain of sums would leave the ports idle.
INLINE void guide_strip(const void* weights, int count, Strip& strip) {
  constexpr int VECTORS = 4;
  for (int x = 0; x < count; x += VECTORS * LANES) {
    Floats in[VECTORS][INPUTS], guides[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; ++v) EACH(i, INPUTS) in[v][i] = load<Floats>(strip.in[i] + x + v * LANES);
    own_guides<float>(weights, in, guides);
    UNROLL for (int v = 0; v < VECTORS; ++v) store(strip.guide + x + v * LANES, guides[v]);
  }
}

INLINE void slice_vector(Strip& strip, int x, Floats tx, const float* left, const float* right) {
  Floats in[INPUTS], out[OUTPUTS];
  EACH(i, INPUTS) in[i] = load<Floats>(strip.in[i] + x);
  const Floats depth = clamp(depth_of(load<Floats>(strip.guide + x), BINS), Floats{}, splat(BINS - 1.f));
  // In the last bin, the neighbour may be past the table's end; the permute wraps, and its weight is 0.
  const Ints lower = __builtin_convertvector(depth, Ints), even = (lower + 1) >> 1 & (HALF - 1), odd = lower >> 1;
  const Floats t = depth - to_floats(lower), odd_weight = (lower & 1) != 0 ? 1 - t : t, even_weight = 1 - odd_weight;
  const Floats weights[] = {even_weight - even_weight * tx, odd_weight - odd_weight * tx,
                            even_weight * tx, odd_weight * tx};
  const auto coefficient = [&](int k) INLINE_LAMBDA {
    const int at = 2 * HALF * k;
    return weights[0] * pick(left + at, even) + weights[1] * pick(left + at + HALF, odd) +
           weights[2] * pick(right + at, even) + weights[3] * pick(right + at + HALF, odd);
  };
  apply(coefficient, in, out);
  EACH(o, OUTPUTS) store(strip.out[o] + x, out[o]);
}

KERNEL(const ForwardArgs* shared, i64 first, i64 last) {
  const ForwardArgs args = *shared;
  const int width = args.image.w, nodes = args.grid.w;
  const Columns columns(width, nodes);
  const Buffer<float> tx(width + LANES);
  const Buffer<int> cell_ends(nodes);
  for (int x = 0; x < width; ++x) tx[x] = columns[x].t, cell_ends[columns[x].lower] = x + 1;
  RowTable<ByParity> rows(args.grid);
  Strip strip{};

  for (i64 task = first; task < last; ++task) {
    const i64 n = task / args.image.h, y = task % args.image.h;
    const float* table = rows.blend(n, Cell::of_pixel(y, args.image.h, args.grid.h));
    const Frame<const T, IN_STEP> image(args.image, n);
    const Frame<T, OUT_STEP> out(args.out, n);
    for (int start = 0; start < width; start += STRIP) {
      const int count = least(STRIP, width - start);
      read_strip(image, y, start, count, strip);
      if (GUIDE_IS_GIVEN) {
        const G* guide = args.guide.at(n, 0, y, start);
        for (int x = 0; x < count; ++x) strip.guide[x] = to_unit(guide[x]);
      } else {
        guide_strip(args.guide.data, count, strip);
      }
      // A vector that overshoots its cell is overwritten by the next cell's.
      for (int x = 0; x < count;) {
        const Cell cell = columns[start + x];
        const int end = least(cell_ends[cell.lower] - start, count);
        const float* left = table + ByParity::index(cell.lower, 0, 0, 0);
        const float* right = table + ByParity::index(cell.upper, 0, 0, 0);
        for (; x < end; x += LANES) {
          // Memory would otherwise stand idle while this loop computes.
          const int ahead = start + x + STRIP;
          EACH(i, INPUTS) __builtin_prefetch(image.at(i, y, ahead));
          EACH(o, OUTPUTS) __builtin_prefetch(out.at(o, y, ahead), 1);
          if (GUIDE_IS_GIVEN) __builtin_prefetch(args.guide.at(n, 0, y, 0) + ahead);
          slice_vector(strip, x, load<Floats>(&tx[start + x]), left, right);
        }
        x = end;
      }
      write_strip(out, y, start, count, strip);
    }
  }
}
