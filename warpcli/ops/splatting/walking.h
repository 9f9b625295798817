// One output pixel's walk along the lists of its four cells, and the splat that blends nothing.
//
// Constants, beside those of the header: CHANNELS, or 0 to read the count from the arguments.
#pragma once
#include "splatting/lists.h"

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
    *args.out.at(n, c, y, x) = narrow<OUT>(winner == END ? 0 : widen(*args.image.at(n, c, 0, winner)));
}
