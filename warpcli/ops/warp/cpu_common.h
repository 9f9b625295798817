// One output pixel of the warp on a CPU, for any strides.
//
// Constants: CHANNELS, or 0 to read the count from the arguments.
#pragma once
#include "include/cpu.h"
#include "warp/sampling.h"

INLINE Footprint footprint(const Tensor<const Real>& flow, Border border, i64 n, int y, int x) {
  return Footprint::of(x, y, {*flow.at(n, 0, y, x), *flow.at(n, 1, y, x)}, flow.w, flow.h, border);
}

INLINE void warp_pixel(const ForwardArgs& args, i64 n, int y, int x) {
  const Footprint at = footprint(args.flow, args.border, n, y, x);
  for (i64 c = 0; c < (CHANNELS ? CHANNELS : args.image.c); ++c) {
    const auto tap = [&](int j, int i) { return widen(*args.image.at(n, c, at.y.index[j], at.x.index[i])); };
    *args.out.at(n, c, y, x) = at.live ? narrow<T>(at.blend(tap)) : T{};
  }
}
