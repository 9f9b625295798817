// The conversion on a CPU, a whole row at a time, in loops that the compiler vectorises. A task is one row.
//
// Constants, beside those of the header:
//   FROM_STEP, TO_STEP  the distance between a row's samples, or 0 to read it from the arguments
#include "include/cpu.h"
#include "yuv/filtering.h"

constexpr int MARGIN = REACH + 2;

// One input plane along row y of an output plane. `column_sums` has a MARGIN on both sides.
template <bool FROM_CHROMA, bool TO_CHROMA>
INLINE void filter_row(const Tensor<const FROM>& plane, int y, int count, float* __restrict column_sums,
                       float* __restrict out) {
  constexpr Filter down = along_y<FROM_CHROMA, TO_CHROMA>(), across = along_x<FROM_CHROMA, TO_CHROMA>();
  const int width = plane.w, height = plane.h;
  const Frame<const FROM, FROM_STEP> in(plane, 0);
  UNROLL for (int phase = 0; phase < down.phases; ++phase)
    if (y % down.phases == phase)
      for (i64 x = 0; x < width; ++x)
        column_sums[x] = down.at(y / down.phases, phase, [&](int row) INLINE_LAMBDA {
          return in.at(0, clamp(row, 0, height - 1), 0)[x * in.stride_x];
        });
  for (int i = 1; i <= MARGIN; ++i)
    column_sums[-i] = column_sums[0], column_sums[width - 1 + i] = column_sums[width - 1];
  for (int k = 0; k < (count + across.phases - 1) / across.phases; ++k)
    UNROLL for (int phase = 0; phase < across.phases; ++phase)
      out[across.phases * k + phase] = across.at(k, phase, [&](int x) INLINE_LAMBDA { return column_sums[x]; });
}

// Row y of the output planes from FIRST up to LAST, which share their places.
template <int FIRST, int LAST> INLINE void convert_row(const Args& args, const Matrix matrix, int y, float* scratch) {
  constexpr bool CHROMA = FIRST > 0;
  const int width = args.out[0].w, count = args.out[FIRST].w, span = width + 2 * MARGIN;
  float *__restrict a = scratch + span, *__restrict b = a + span, *__restrict c = b + span;
  filter_row<false, CHROMA>(args.in[0], y, count, scratch + MARGIN, a);
  filter_row<true, CHROMA>(args.in[1], y, count, scratch + MARGIN, b);
  filter_row<true, CHROMA>(args.in[2], y, count, scratch + MARGIN, c);
  UNROLL for (int plane = FIRST; plane < LAST; ++plane) {
    const Frame<TO, TO_STEP> out(args.out[plane], 0);
    TO* __restrict row = out.at(0, y, 0);
    for (i64 x = 0; x < count; ++x) row[x * out.stride_x] = matrix.row(plane, a[x], b[x], c[x]);
  }
}

KERNEL(const Args* shared, i64 first, i64 last) {
  const Args args = *shared;
  const Buffer<float> scratch(4 * (args.out[0].w + 2 * MARGIN));
  for (i64 y = first; y < last; ++y)
    if constexpr (TO_X.step == 1 && TO_Y.step == 1) {
      convert_row<0, 3>(args, *args.matrix.data, y, scratch.data);
    } else {
      convert_row<0, 1>(args, *args.matrix.data, y, scratch.data);
      if (y % TO_Y.step == 0) convert_row<1, 3>(args, *args.matrix.data, y / TO_Y.step, scratch.data);
    }
}
