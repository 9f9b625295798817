// The slice with AVX2 or AVX-512. A task is one row of one sample, and is made in strips.
//
// Constants, beside those of the header:
//   IN_STEP, OUT_STEP  the distance between pixels if the rows are dense, else 0
#include "bilateral/cpu_lanes.h"

// The compiler vectorises the plain loops below, but poorly for interleaved bytes, so those go a pixel to a word.
template <int STEP> constexpr bool BYTES_OF_A_WORD = same<T, u8> && STEP > 1 && STEP <= 4;

INLINE void read_strip(const Frame<const T, IN_STEP>& image, int y, int start, int count, Strip& __restrict strip) {
  const T* __restrict row = image.at(0, y, start);
  i64 x = 0;
  if constexpr (BYTES_OF_A_WORD<IN_STEP>)
    for (; x + LANES <= count; x += LANES) {
      const Words pixels = load_packed<IN_STEP>(row + x * IN_STEP);
      EACH(i, INPUTS) store(strip.in[i] + x, widen_lanes<u8>(extract<1>(pixels, i)) * to_unit(u8(1)));
    }
  for (; x < count; ++x) EACH(i, INPUTS) strip.in[i][x] = to_unit(row[x * image.stride_x + i * image.stride_c]);
}

INLINE void write_strip(const Frame<T, OUT_STEP>& out, int y, int start, int count, const Strip& __restrict strip) {
  T* __restrict row = out.at(0, y, start);
  i64 x = 0;
  if constexpr (BYTES_OF_A_WORD<OUT_STEP>)
    for (; x + LANES <= count; x += LANES) {
      Words pixels{};
      EACH(o, OUTPUTS)
        pixels |= narrow_lanes<u8>(clamp(load<Floats>(strip.out[o] + x) * 255, Floats{}, splat(255.f))) << 8 * o;
      store_packed<OUT_STEP>(row + x * OUT_STEP, pixels);
    }
  if (OUT_STEP > 1)
    for (; x < count; ++x) EACH(o, OUTPUTS) row[x * OUT_STEP + o] = from_unit<T>(strip.out[o][x]);
  else
    EACH(o, OUTPUTS)
      for (x = 0; x < count; ++x) row[x * out.stride_x + o * out.stride_c] = from_unit<T>(strip.out[o][x]);
}

KERNEL(const ForwardArgs* shared, i64 first, i64 last) {
  const ForwardArgs args = *shared;
  const int width = args.image.w;
  const Axes axes(args);
  StripSlicer slicer(args.grid, axes, args.guide.data, width);
  Strip strip{};

  for (i64 task = first; task < last; ++task) {
    const i64 n = task / args.image.h, y = task % args.image.h;
    const Frame<const T, IN_STEP> image(args.image, n);
    const Frame<T, OUT_STEP> out(args.out, n);
    slicer.begin_row(n, axes.y.cell_of_pixel(y, args.image.h));
    for (int start = 0; start < width; start += STRIP) {
      const int count = least(STRIP, width - start);
      read_strip(image, y, start, count, strip);
      if (GUIDE_IS_GIVEN) {
        const G* guide = args.guide.at(n, 0, y, start);
        for (int x = 0; x < count; ++x) strip.guide[x] = to_unit(guide[x]);
      }
      // Memory would otherwise stand idle while the slice computes.
      slicer.slice(strip, start, count, [&](int x) INLINE_LAMBDA {
        EACH(i, INPUTS) __builtin_prefetch(image.at(i, y, x + STRIP));
        EACH(o, OUTPUTS) __builtin_prefetch(out.at(o, y, x + STRIP), 1);
        if (GUIDE_IS_GIVEN) __builtin_prefetch(args.guide.at(n, 0, y, 0) + x + STRIP);
      });
      write_strip(out, y, start, count, strip);
    }
  }
}
