// The shift of a video's colours on a CPU. A task is one row of chroma and the rows of luma that share it.
#include "channel_shift/yuv.h"
#include "include/yuv_rows.h"

KERNEL(const YuvArgs* shared, i64 first, i64 last) {
  const YuvArgs args = *shared;
  const int width = args.out[0].w, height = args.out[0].h;
  RowReader readers[] = {RowReader(args.image), RowReader(args.image), RowReader(args.image)};
  RowWriter writer(args.out, *args.image.coding.data);
  const Buffer<float> rgb(3 * i64(width));

  for (i64 row = first; row < last; ++row)
    writer.write_rows(row, [&](int y) INLINE_LAMBDA {
      __builtin_memset(rgb.data, 0, 3 * sizeof(float) * width);
      UNROLL for (int c = 0; c < 3; ++c) {
        const int dx = clamp(args.dx(c), -width, width), from = greatest(-dx, 0), to = greatest(dx, 0);
        if (!within(y - args.dy(c), height)) continue;
        readers[c].begin(y - args.dy(c));
        readers[c].read(c, from, width - from - to, &rgb[c * i64(width) + to]);
      }
      writer.write(0, width, [rgb = rgb.data, width](int c, i64 x) INLINE_LAMBDA { return rgb[c * i64(width) + x]; });
    });
}
