// A video's planes through a LUT on a CPU. A task is one row of chroma and the rows of luma that share it.
#include "include/yuv_rows.h"
#include "lut/cpu_common.h"

struct Args {
  Planes image;
  Tensor<const float> table;
  Tensor<Sample> out[3];
  i64 strength;
};

KERNEL(const Args* shared, i64 first, i64 last) {
  const Args args = *shared;
  const Lut lut(args.table.data, args.strength);
  const int width = args.out[0].w;
  RowReader reader(args.image);
  RowWriter writer(args.out, *args.image.coding.data);
  Strip strip;
  for (i64 row = first; row < last; ++row)
    writer.write_rows(row, [&](int y) INLINE_LAMBDA {
      reader.begin(y);
      for (int start = 0; start < width; start += STRIP) {
        const int count = least(STRIP, width - start);
        UNROLL for (int c = 0; c < 3; ++c) reader.read(c, start, count, strip.in[c]);
        strip.look_up(lut, count);
        writer.write(start, count, [&](int c, i64 x) INLINE_LAMBDA { return strip.out[c][x]; });
      }
    });
}
