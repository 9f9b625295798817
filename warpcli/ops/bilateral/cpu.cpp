// The general slice on a CPU. A task is one row of one sample.
#include "bilateral/cpu_common.h"

KERNEL(const ForwardArgs* shared, i64 first, i64 last) {
  const ForwardArgs args = *shared;
  const Axes axes(args);
  const Columns columns(axes.x, args.image.w);
  RowTable<ByBin> rows(args.grid);
  for (i64 task = first; task < last; ++task) {
    const i64 n = task / args.image.h, y = task % args.image.h;
    const Real* table = rows.blend(n, axes.y.cell_of_pixel(y, args.image.h));
    for (int x = 0; x < args.image.w; ++x) {
      Real out[OUTPUTS];
      slice_pixel(table, columns[x], axes.z, Pixel::read(args, n, y, x), out);
      EACH(o, OUTPUTS) *args.out.at(n, o, y, x) = from_unit<T>(out[o]);
    }
  }
}
