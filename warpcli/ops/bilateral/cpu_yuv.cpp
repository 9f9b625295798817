// The slice of a video's planes on a CPU. A task is one row of chroma and the rows of luma that share it.
// Each strip turns into RGB and back while it is in the cache. The planes' rows are dense.
//
// Constants, beside those of the headers:
//   TUNED  the grid suits cpu_lanes.h, and the CPU has its instructions
#include "bilateral/yuv.h"

#if TUNED
#include "bilateral/cpu_lanes.h"
#else
#include "bilateral/cpu_common.h"

// What cpu_lanes.h has, a pixel at a time.
class StripSlicer {
 public:
  StripSlicer(const Tensor<const Real>& grid, const void* guide_weights, int width)
      : weights(guide_weights), bins(grid.c), columns(width, grid.w), rows(grid) {}

  void begin_row(i64 n, Cell row) { table = rows.blend(n, row); }

  template <class Meanwhile> INLINE void slice(Strip& strip, int start, int count, Meanwhile) const {
    for (int x = 0; x < count; ++x) {
      Pixel pixel{{strip.in[0][x], strip.in[1][x], strip.in[2][x]}};
      pixel.guide = own_guide<float>(weights, pixel.in);
      float out[3];
      slice_pixel(table, columns[start + x], bins, pixel, out);
      EACH(c, 3) strip.out[c][x] = out[c];
    }
  }

 private:
  const void* const weights;
  const int bins;
  const Columns columns;
  RowTable<ByBin> rows;
  const float* table = nullptr;
};
#endif

// The compiler vectorises these four loops.
INLINE void spread(const Sample* __restrict chroma, int columns, float* __restrict pixels) {
  for (i64 x = 0; x < columns; ++x) EACH(i, STEP_X) pixels[STEP_X * x + i] = chroma[x];
}

INLINE void to_rgb(const Affine matrix, const Sample* __restrict luma, const float* __restrict u,
                   const float* __restrict v, int count, Strip& __restrict strip) {
  for (i64 x = 0; x < count; ++x) EACH(c, 3) strip.in[c][x] = matrix.row(c, luma[x], u[x], v[x]);
}

INLINE void from_rgb(const Coding coding, const Strip& __restrict strip, int count, bool first_row,
                     Sample* __restrict luma, float* __restrict u_sums, float* __restrict v_sums) {
  const float kept = first_row ? 0 : 1;
  for (i64 x = 0; x < count; ++x) {
    const auto row = [&](int i) INLINE_LAMBDA {
      const auto colour = [&](int c) INLINE_LAMBDA { return clip(strip.out[c][x], strip.in[c][x]); };
      return coding.from_rgb.row(i, colour(0), colour(1), colour(2));
    };
    luma[x] = coding.quantise(row(0));
    u_sums[x] = kept * u_sums[x] + row(1), v_sums[x] = kept * v_sums[x] + row(2);
  }
}

INLINE void average(const Coding coding, const float* __restrict sums, int columns, Sample* __restrict chroma) {
  for (i64 x = 0; x < columns; ++x)
    chroma[x] = coding.quantise((sums[STEP_X * x] + sums[STEP_X * x + STEP_X - 1]) * (0.5f / STEP_Y));
}

KERNEL(const YuvArgs* shared, i64 first, i64 last) {
  const YuvArgs args = *shared;
  const Coding coding = *args.image.coding.data;
  const int width = args.out[0].w, height = args.out[0].h, columns = args.out[1].w;
  const Buffer<float> u(width + 1), v(width + 1), u_sums(width + 1), v_sums(width + 1);
  StripSlicer slicer(args.grid, args.guide.data, width);
  Strip strip{};

  for (i64 row = first; row < last; ++row) {
    spread(args.image.samples[1].at(0, 0, row, 0), columns, u.data);
    spread(args.image.samples[2].at(0, 0, row, 0), columns, v.data);
    for (int i = 0; i < STEP_Y; ++i) {
      const int y = least<int>(row * STEP_Y + i, height - 1);
      const Sample* luma = args.image.samples[0].at(0, 0, y, 0);
      Sample* out = args.out[0].at(0, 0, y, 0);
      slicer.begin_row(0, Cell::of_pixel(y, height, args.grid.h));
      for (int start = 0; start < width; start += STRIP) {
        const int count = least(STRIP, width - start);
        to_rgb(coding.to_rgb, luma + start, &u[start], &v[start], count, strip);
        slicer.slice(strip, start, count, [&](int x) INLINE_LAMBDA {
          __builtin_prefetch(luma + x + STRIP);
          __builtin_prefetch(out + x + STRIP, 1);
        });
        from_rgb(coding, strip, count, i == 0, out + start, &u_sums[start], &v_sums[start]);
      }
    }
    u_sums[width] = u_sums[width - 1], v_sums[width] = v_sums[width - 1];
    average(coding, u_sums.data, columns, args.out[1].at(0, 0, row, 0));
    average(coding, v_sums.data, columns, args.out[2].at(0, 0, row, 0));
  }
}
