// The slice of a video's planes on a CPU. A task is one row of chroma and the rows of luma that share it.
// Each strip turns into RGB and back while it is in the cache.
//
// Constants, beside those of the headers:
//   TUNED  the grid suits cpu_lanes.h, and the CPU has its instructions
#include "bilateral/yuv.h"
#include "include/yuv_rows.h"

#if TUNED
#include "bilateral/cpu_lanes.h"
#else
#include "bilateral/cpu_common.h"

// What cpu_lanes.h has, a pixel at a time.
class StripSlicer {
 public:
  StripSlicer(const Tensor<const Real>& grid, Axes axes, const void* guide_weights, int width)
      : weights(guide_weights), depth(axes.z), columns(axes.x, width), rows(grid) {}

  void begin_row(i64 n, Cell row) { table = rows.blend(n, row); }

  template <class Meanwhile> INLINE void slice(Strip& strip, int start, int count, Meanwhile) const {
    for (int x = 0; x < count; ++x) {
      Pixel pixel{{strip.in[0][x], strip.in[1][x], strip.in[2][x]}};
      pixel.guide = own_guide<float>(weights, pixel.in);
      float out[3];
      slice_pixel(table, columns[start + x], depth, pixel, out);
      EACH(c, 3) strip.out[c][x] = out[c];
    }
  }

 private:
  const void* const weights;
  const Axis depth;
  const Columns columns;
  RowTable<ByBin> rows;
  const float* table = nullptr;
};
#endif

KERNEL(const YuvArgs* shared, i64 first, i64 last) {
  const YuvArgs args = *shared;
  const int width = args.out[0].w;
  RowReader reader(args.image);
  RowWriter writer(args.out, *args.image.coding.data);
  const Axes axes(args);
  StripSlicer slicer(args.grid, axes, args.guide.data, width);
  Strip strip{};

  for (i64 row = first; row < last; ++row)
    writer.write_rows(row, [&](int y) INLINE_LAMBDA {
      reader.begin(y);
      slicer.begin_row(0, axes.y.cell_of_pixel(y, args.out[0].h));
      for (int start = 0; start < width; start += STRIP) {
        const int count = least(STRIP, width - start);
        EACH(c, 3) reader.read(c, start, count, strip.in[c]);
        slicer.slice(strip, start, count, [&](int x) INLINE_LAMBDA {
          __builtin_prefetch(reader.luma + x + STRIP);
          __builtin_prefetch(writer.luma + x + STRIP, 1);
        });
        writer.write(start, count, [&](int c, i64 x) INLINE_LAMBDA { return clip(strip.out[c][x], strip.in[c][x]); });
      }
    });
}
