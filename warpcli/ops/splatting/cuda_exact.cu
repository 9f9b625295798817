// The splat's gather on a GPU, with the same bits on every run: a thread to a pixel.
//
// Many threads made the lists, so they are in any order, which would change the sums' rounding. A first walk
// therefore bounds each sum. The second rounds each term to the last place of that bound, and such terms add exactly.
// In float64 that loses too much, so what the rounding leaves goes into a second, finer sum of the same kind.
//
// Constants, beside those of the headers: BLOCK_X, BLOCK_Y.
#include "include/cuda.h"
#include "splatting/walking.h"

constexpr int CHUNK = CHANNELS ? CHANNELS : 8;  // the channels that one walk carries

INLINE void gather_chunk(const ForwardArgs& args, i64 n, int first, int size, int y, int x) {
  const Frame<const T, 0> image(args.image, n, first);
  // Calls `visit(c, term)` for the terms of each channel, and of the total after them.
  const auto each_term = [&](auto visit) {
    walk(args, n, y, x, [&](int pixel, Vector, double weight) {
      UNROLL for (int c = 0; c < CHUNK; ++c) visit(c, weight * widen(*image.at(least(c, size - 1), 0, pixel)));
      visit(CHUNK, weight);
    });
  };

  double bounds[CHUNK + 1] = {}, sums[CHUNK + 1] = {}, rests[CHUNK + 1] = {}, count = 0;
  each_term([&](int c, double term) { bounds[c] = greatest(magnitude(term), bounds[c]), count += c == CHUNK; });
  UNROLL for (double& bound : bounds) bound = 2 * count * bound < 0x1p1023 ? 2 * count * bound : 0;
  each_term([&](int c, double term) {
    const double rounded = term + bounds[c] - bounds[c], finer = bounds[c] * 0x1p-51 * count;
    sums[c] += rounded;
    if (sizeof(OUT) == 8 && finer > 0) rests[c] += term - rounded + finer - finer;
  });
  UNROLL for (int c = 0; c <= CHUNK; ++c) sums[c] += rests[c];

  const double scale = NORMALISED ? inverse_of(sums[CHUNK]) : 1;
  if (NORMALISED && first == 0) *args.total.at(n, 0, y, x) = sums[CHUNK];
  UNROLL for (int c = 0; c < CHUNK; ++c)
    if (c < size) *args.out.at(n, first + c, y, x) = narrow<OUT>(scale != 0 ? sums[c] * scale : 0);
}

KERNEL(BLOCK_X * BLOCK_Y)(const ForwardArgs args, const Origin origin) {
  const int x = blockIdx.x * BLOCK_X + threadIdx.x, y = origin.block_y() * BLOCK_Y + threadIdx.y, n = origin.block_z();
  if (x >= args.out.w || y >= args.out.h) return;
  if (Mode::MODE == Mode::nearest) return gather_nearest(args, n, y, x);
  const int channels = CHANNELS ? CHANNELS : args.out.c;
  for (int first = 0; first < channels; first += CHUNK)
    gather_chunk(args, n, first, least(channels - first, CHUNK), y, x);
}
