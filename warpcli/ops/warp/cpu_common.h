// One output pixel of the warp on a CPU, for any strides.
//
// Constants:
//   CHANNELS  or 0 to read the count from the arguments
//   STEP      the distance between pixels if the rows are dense, else 0
#pragma once
#include "include/cpu.h"
#include "warp/sampling.h"

// Calls `use(footprint)`, which is compiled twice: most pixels take a copy with no border rules in it.
template <class Use>
INLINE void with_footprint(const Tensor<const Real>& flow, Border border, i64 n, int y, int x, Use use) {
  const Vector vector{*flow.at(n, 0, y, x), *flow.at(n, 1, y, x)};
  const int width = flow.w, height = flow.h;
  if (is_known(vector.u) && is_known(vector.v)) {
    const Position px = Position::of(x, vector.u), py = Position::of(y, vector.v);
    if (px.whole > 0 && px.whole < width - 2 && py.whole > 0 && py.whole < height - 2)
      return use(Footprint::inside(px, py));
  }
  use(Footprint::of(x, y, vector, width, height, border));
}

INLINE void warp_pixel(const ForwardArgs& args, i64 n, int y, int x) {
  const Frame<const T, STEP> image(args.image, n);
  const Frame<T, STEP> out(args.out, n);
  with_footprint(args.flow, args.border, n, y, x, [&](const Footprint& at) INLINE_LAMBDA {
    for (int c = 0; c < (CHANNELS ? CHANNELS : args.image.c); ++c) {
      const auto tap = [&](int j, int i) { return *image.at(c, at.y.index[j], at.x.index[i]); };
      *out.at(c, y, x) = args.sample(at, tap);
    }
  });
}
