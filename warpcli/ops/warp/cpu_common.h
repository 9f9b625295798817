// One output pixel of the warp on a CPU, for any strides.
//
// Constants:
//   CHANNELS  or 0 to read the count from the arguments
//   STEP      the distance between pixels if the rows are dense, else 0
#pragma once
#include "include/cpu.h"
#include "warp/sampling.h"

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
