// The splat that blends nothing, on a CPU. In linking, a task is one sample; in the gather, it is a row.
#include "include/cpu.h"
#include "splatting/walking.h"

INLINE void link_sample(const ForwardArgs& args, i64 n) {
  for (int* head = args.head(n, 0, 0); head < args.link(n, 0); ++head) *head = END;
  for (int y = 0, pixel = 0; y < args.out.h; ++y)
    for (int x = 0; x < args.out.w; ++x, ++pixel)
      if (int* head = args.landing(n, y, x, {*args.flow.at(n, 0, y, x), *args.flow.at(n, 1, y, x)}))
        *args.link(n, pixel) = *head, *head = pixel;
}

KERNEL(const ForwardArgs* shared, i64 first, i64 last) {
  const ForwardArgs args = *shared;
  for (i64 task = first; task < last; ++task) {
    if (args.phase == Phase::link) link_sample(args, task);
    else for (int x = 0; x < args.out.w; ++x) gather_nearest(args, task / args.out.h, task % args.out.h, x);
  }
}
