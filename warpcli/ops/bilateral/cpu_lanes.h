// Slices a strip of pixels with AVX2 or AVX-512, a pixel to a lane.
//
// All pixels between two nodes read the same few numbers, so a coefficient's bins sit in a register and
// each lane picks its own with a permute, not a gather. A pixel always blends one even and one odd bin.
// Keeping those in two tables halves the permute's span, to what AVX2 does within 128 bits, at four
// times the speed on AMD.
//
// Constants, beside those of the headers:
//   BINS  the grid's depth, at most 16
#pragma once
#include "bilateral/cpu_common.h"
#include "include/simd.h"

constexpr int HALF = BINS <= 8 ? 4 : 8;  // entries in the table of the even, or of the odd, bins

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

// Each pixel's lower bin, and the weight of its odd one. Found beside the slice, they would hold it up.
struct Depths {
  alignas(64) int lower[STRIP + OVERRUN] = {};
  alignas(64) float odd_weight[STRIP + OVERRUN] = {};

  INLINE void find(Axis axis, const Strip& strip, int count) {
    for (int x = 0; x < count; x += LANES) {
      const Floats depth = axis.position(load<Floats>(strip.guide + x));
      const Ints bin = __builtin_convertvector(depth, Ints);
      const Floats t = depth - to_floats(bin);
      store(lower + x, bin), store(odd_weight + x, (bin & 1) != 0 ? 1 - t : t);
    }
  }
};

INLINE void slice_vector(Strip& strip, const Depths& depths, int x, Floats tx, const float* left, const float* right) {
  Floats in[INPUTS], out[OUTPUTS];
  EACH(i, INPUTS) in[i] = load<Floats>(strip.in[i] + x);
  // In the last bin, the neighbour may be past the table's end; the permute wraps, and its weight is 0.
  const Ints lower = load<Ints>(depths.lower + x), even = (lower + 1) >> 1 & (HALF - 1), odd = lower >> 1;
  const Floats odd_weight = load<Floats>(depths.odd_weight + x), even_weight = 1 - odd_weight;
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

class StripSlicer {
 public:
  StripSlicer(const Tensor<const Real>& grid, Axes axes, const void* guide_weights, int width)
      : weights(guide_weights), depth(axes.z), columns(axes.x, width), tx(width + LANES), cell_ends(grid.w),
        rows(grid) {
    for (int x = 0; x < width; ++x) tx[x] = columns[x].t, cell_ends[columns[x].lower] = x + 1;
  }

  void begin_row(i64 n, Cell row) { table = rows.blend(n, row); }

  // From `strip.in` to `strip.out`. `meanwhile(x)` is called for each vector, to prefetch what comes next.
  template <class Meanwhile> INLINE void slice(Strip& strip, int start, int count, Meanwhile meanwhile) {
    if (!GUIDE_IS_GIVEN) guide_strip(weights, count, strip);
    depths.find(depth, strip, count);
    // A vector that overshoots its cell is overwritten by the next cell's.
    for (int x = 0; x < count;) {
      const Cell cell = columns[start + x];
      const int end = least(cell_ends[cell.lower] - start, count);
      const float* left = table + ByParity::index(cell.lower, 0, 0, 0);
      const float* right = table + ByParity::index(cell.upper, 0, 0, 0);
      for (; x < end; x += LANES) {
        meanwhile(start + x);
        asm("" : "+r"(left), "+r"(right));  // else both tables are hoisted from this short loop, onto the stack
        slice_vector(strip, depths, x, load<Floats>(&tx[start + x]), left, right);
      }
      x = end;
    }
  }

 private:
  const void* const weights;
  const Axis depth;
  const Columns columns;
  const Buffer<float> tx;
  const Buffer<int> cell_ends;
  RowTable<ByParity> rows;
  const float* table = nullptr;
  Depths depths;
};
