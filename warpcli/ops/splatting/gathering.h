// One output pixel of the splat, with the same bits on every run.
//
// Constants, beside those of the header: CHANNELS, or 0 to read the count from the arguments.
#pragma once
#include "splatting/lists.h"

constexpr int CHUNK = CHANNELS ? CHANNELS : 16;  // the channels that one walk carries

// Calls `visit(pixel, vector, weight)` for each pixel that gives this one some weight.
template <class Visit> INLINE void walk(const ForwardArgs& args, i64 n, int y, int x, Visit visit) {
  const Frame<const Real, 0> flow(args.flow, n), weights(args.weight, n);
  UNROLL for (int j = 0; j < 2; ++j)
    UNROLL for (int i = 0; i < 2; ++i)
      for (int pixel = *args.head(n, y + j, x + i); pixel != END; pixel = *args.link(n, pixel)) {
        const Vector vector{*flow.at(0, 0, pixel), *flow.at(1, 0, pixel)};
        const Real share = Shares(vector.v, y + j, args.out.h)[!j] * Shares(vector.u, x + i, args.out.w)[!i];
        const Real weight = weigh(share, WEIGHTED ? mass_of(*weights.at(0, 0, pixel)) : 1);
        if (weight != 0) visit(pixel, vector, weight);
      }
}

// Of pixels that collide, the fastest is taken to be in front; of equals, the first.
INLINE void gather_nearest(const ForwardArgs& args, i64 n, int y, int x) {
  int winner = END;
  double fastest = -1;
  walk(args, n, y, x, [&](int pixel, Vector vector, Real) INLINE_LAMBDA {
    const double speed = double(vector.u) * vector.u + double(vector.v) * vector.v;
    if (speed > fastest || (speed == fastest && pixel < winner)) fastest = speed, winner = pixel;
  });
  for (int c = 0; c < (CHANNELS ? CHANNELS : args.image.c); ++c)
    *args.out.at(n, c, y, x) = winner == END ? T{} : *args.image.at(n, c, 0, winner);
}

// Lists that many threads made are in any order, which would change the sums' rounding. With ANY_ORDER, a
// first walk bounds each sum, and the terms are then rounded to the last place of that bound. Such terms add exactly.
template <bool ANY_ORDER> INLINE void gather_sums(const ForwardArgs& args, i64 n, int y, int x) {
  const int channels = CHANNELS ? CHANNELS : args.image.c;
  for (int first = 0; first < channels; first += CHUNK) {
    const Frame<const T, 0> image(args.image, n, first);
    const int size = least(channels - first, CHUNK);
    // Calls `visit(c, term)` for the terms of each channel, and of the total after them.
    const auto each_term = [&](auto visit) INLINE_LAMBDA {
      walk(args, n, y, x, [&](int pixel, Vector, double weight) INLINE_LAMBDA {
        UNROLL for (int c = 0; c < CHUNK; ++c) visit(c, weight * widen(*image.at(least(c, size - 1), 0, pixel)));
        visit(CHUNK, weight);
      });
    };

    double bounds[CHUNK + 1] = {}, sums[CHUNK + 1] = {}, count = 0;
    if constexpr (ANY_ORDER) {
      each_term([&](int c, double term) { bounds[c] = greatest(magnitude(term), bounds[c]), count += c == CHUNK; });
      UNROLL for (double& bound : bounds) bound = 2 * count * bound < 0x1p1023 ? 2 * count * bound : 0;
    }
    each_term([&](int c, double term) INLINE_LAMBDA { sums[c] += ANY_ORDER ? term + bounds[c] - bounds[c] : term; });

    const double scale = NORMALISED ? inverse_of(sums[CHUNK]) : 1;
    if (NORMALISED && first == 0) *args.total.at(n, 0, y, x) = sums[CHUNK];
    UNROLL for (int c = 0; c < CHUNK; ++c)
      if (c < size) *args.out.at(n, first + c, y, x) = narrow<T>(scale != 0 ? sums[c] * scale : 0);
  }
}

template <bool ANY_ORDER> INLINE void gather(const ForwardArgs& args, i64 n, int y, int x) {
  if constexpr (Mode::MODE == Mode::nearest) gather_nearest(args, n, y, x);
  else gather_sums<ANY_ORDER>(args, n, y, x);
}
