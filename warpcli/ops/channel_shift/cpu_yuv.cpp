// The shift of a video's colours on a CPU. A task is one row of chroma.
#include "channel_shift/yuv.h"
#include "include/cpu.h"

KERNEL(const YuvArgs* shared, i64 first, i64 last) {
  const YuvArgs args = *shared;
  for (i64 row = first; row < last; ++row)
    for (int column = 0; column < args.out[1].w; ++column) shift_block(args, row, column);
}
