// The splat's gradients on a CPU. A task is one row of one sample.
//
// Constants, beside those of the header: CHANNELS, or 0 to read the count from the arguments.
#include "include/cpu.h"
#include "splatting/gradients.h"

INLINE void backward_pixel(const BackwardArgs& args, i64 n, int y, int x, const Footprint& at) {
  const auto taps = [&](const auto& tensor, int c) INLINE_LAMBDA {
    return [&, c](int j, int i) INLINE_LAMBDA { return *tensor.at(n, c, at.y.index[j], at.x.index[i]); };
  };
  Source source(at, WEIGHTED ? *args.weight.at(n, 0, y, x) : 1, taps(args.total, 0));
  for (int c = 0; c < (CHANNELS ? CHANNELS : args.image.c); ++c) {
    const T gradient = source.add_channel(*args.image.at(n, c, y, x), taps(args.grad, c), taps(args.out, c));
    if (NEED_IMAGE) *args.d_image.at(n, c, y, x) = gradient;
  }
  const Source::Rest rest = source.rest(at);
  if (NEED_FLOW) *args.d_flow.at(n, 0, y, x) = rest.flow.u, *args.d_flow.at(n, 1, y, x) = rest.flow.v;
  if (NEED_WEIGHT) *args.d_weight.at(n, 0, y, x) = rest.weight;
}

KERNEL(const BackwardArgs* shared, i64 first, i64 last) {
  const BackwardArgs args = *shared;
  for (i64 task = first; task < last; ++task) {
    const i64 n = task / args.image.h, y = task % args.image.h;
    for (int x = 0; x < args.image.w; ++x)
      with_footprint(args.flow, Border::BORDER, n, y, x,
                     [&](const Footprint& at) INLINE_LAMBDA { backward_pixel(args, n, y, x, at); });
  }
}
