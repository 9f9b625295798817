// The bilinear warp's gradients for float32 planes, with AVX2 or AVX-512. The flow's gradient is a
// gather, taken a vector at a time. The image's is a scatter whose pixels collide, so it stays scalar,
// but with its addresses and weights ready, a tap is one load, one multiply-add and one store.
#include "warp/cpu_backward.h"
#include "warp/cpu_strip.h"

OUTLINE void any_pixel(const Args& args, i64 n, int y, int x, Band band, bool need_flow) {
  backward_pixel(args, n, y, x, band, need_flow);
}

INLINE void flow_gradients(const Args& args, i64 n, int y, int left, int count, const Strip& strip) {
  const Frame<const float, 1> image(args.image, n), grad(args.grad, n);
  for (int x = 0; x < count; x += LANES) {
    Floats dots[2][2] = {};
    for (int c = 0; c < (CHANNELS ? CHANNELS : args.image.c); ++c) {
      const Floats gradient = load<Floats>(grad.at(c, y, left + x));
      prefetch_below(image.at(c, 0, 0), image.stride_y, strip.offsets[x]);
      UNROLL for (int j = 0; j < 2; ++j) {
        const Pair<Words> taps = gather_pairs(image.at(c, j, 0), strip.offsets + x);
        dots[j][0] += gradient * Floats(taps.first);
        dots[j][1] += gradient * Floats(taps.second);
      }
    }
    const auto weight = [&](int j, int i) { return load<Floats>(strip.weights[j][i] + x); };
    Floats du{}, dv{};
    UNROLL for (int k = 0; k < 2; ++k) {
      du = add_tap(du, weight(k, 0) + weight(k, 1), dots[k][1] - dots[k][0]);
      dv = add_tap(dv, weight(0, k) + weight(1, k), dots[1][k] - dots[0][k]);
    }
    float *us = args.d_flow.at(n, 0, y, left + x), *vs = args.d_flow.at(n, 1, y, left + x);
    if (args.d_flow.stride_x == 1) store(us, du), store(vs, dv);
    else for (i64 k = 0, step = args.d_flow.stride_x; k < LANES; ++k) us[k * step] = du[k], vs[k * step] = dv[k];
  }
}

template <bool IDLE_TAPS>
INLINE void scatter(const Args& args, i64 n, int y, int left, int count, const Strip& strip, Band band) {
  const Frame<const float, 1> grad(args.grad, n);
  const Frame<float, 1> d_image(args.d_image, n);
  const int row_bytes = d_image.stride_y * sizeof(float);
  for (int x = 0; x < count; ++x) {
    const bool near_border = strip.near_border[x / LANES] >> x % LANES & 1;
    const bool in_band = within(strip.offsets[x] - band.top * row_bytes, (band.bottom - band.top - 1) * row_bytes);
    if (near_border || !NEED_IMAGE || !in_band) {
      if (near_border || NEED_IMAGE) any_pixel(args, n, y, left + x, band, near_border && NEED_FLOW && band.holds(y));
      continue;
    }
    const float weights[2][2] = {{strip.weights[0][0][x], strip.weights[0][1][x]},
                                 {strip.weights[1][0][x], strip.weights[1][1][x]}};
    for (int c = 0; c < (CHANNELS ? CHANNELS : args.image.c); ++c) {
      const float gradient = *grad.at(c, y, left + x);
      float* corner = reinterpret_cast<float*>(reinterpret_cast<u8*>(d_image.at(c, 0, 0)) + strip.offsets[x]);
      if (x % LANES == 0) prefetch_below(corner, d_image.stride_y, 0);
      UNROLL for (int j = 0; j < 2; ++j)
        UNROLL for (int i = 0; i < 2; ++i)
          if (!IDLE_TAPS || weights[j][i] != 0) add_product(corner[j * d_image.stride_y + i], weights[j][i], gradient);
    }
  }
}

KERNEL(const Args* shared, i64 first, i64 last) {
  const Args args = *shared;
  each_row(args, first, last, [&](i64 n, int y, Band band) INLINE_LAMBDA {
    const bool need_flow = NEED_FLOW && band.holds(y);
    int x = 0;
    for (int count; (count = least<int>(STRIP, (args.image.w - x) / LANES * LANES)); x += count) {
      const Strip strip(args.flow, n, y, x, count, 1, sizeof(float), args.image.stride_y * sizeof(float));
      if (need_flow) flow_gradients(args, n, y, x, count, strip);
      if (strip.has_idle_taps) scatter<true>(args, n, y, x, count, strip, band);
      else scatter<false>(args, n, y, x, count, strip, band);
    }
    for (; x < args.image.w; ++x) any_pixel(args, n, y, x, band, need_flow);
  });
}
