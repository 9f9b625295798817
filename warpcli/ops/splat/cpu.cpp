// The splat on a CPU. Linking is one task, and cheap enough to need no more; in the gather, a task is a row.
#include "include/cpu.h"
#include "splat/splatting.h"

KERNEL(const Args* shared, i64 first, i64 last) {
  const Args args = *shared;
  const int width = args.image.w, height = args.image.h;
  if (args.phase == Phase::gather) {
    for (int y = first; y < last; ++y)
      for (int x = 0; x < width; ++x) args.gather(y, x);
    return;
  }
  for (int* head = args.head(0, 0); head < args.link(0); ++head) *head = END;
  for (int y = 0; y < height; ++y)
    for (int x = 0; x < width; ++x)
      if (int* head = args.landing(y, x)) *args.link(y * width + x) = *head, *head = y * width + x;
}
