// The bilinear warp of dense rows with AVX2 or AVX-512. A task is one row of one sample.
//
// A row is made in strips, in three steps: locate every pixel's taps, blend them as if all lay well
// inside the image, and redo the few that do not with the general code. The second step has no branch,
// and its addresses are known long before they are needed.
#include "warp/cpu_strip.h"

constexpr int PIXEL_BYTES = STEP * sizeof(T);
// Where both taps of a row fit one 8-byte load, a lane takes a pixel. Otherwise it takes a channel.
constexpr bool LANE_PER_PIXEL = PIXEL_BYTES <= 4;
// The pixels to the right of the first tap that a load can touch.
constexpr int REACH = LANE_PER_PIXEL ? 7 / PIXEL_BYTES : STEP < 4 ? 2 : 1;

// `weight(j, i)` and `tap(j, i)` give vectors.
template <bool IDLE_TAPS, class Weight, class Tap> INLINE auto blend(Weight weight, Tap tap) {
  using V = decltype(tap(0, 0));
  V sum = -V{};
  UNROLL for (int j = 0; j < 2; ++j)
    UNROLL for (int i = 0; i < 2; ++i)
      sum = IDLE_TAPS ? add_tap(sum, weight(j, i), tap(j, i)) : sum + weight(j, i) * tap(j, i);
  return sum;
}

template <bool IDLE_TAPS>
INLINE void blend_pixel_lanes(const Strip& strip, int count, const T* image, i64 stride_y, T* out) {
  for (int x = 0; x < count; x += LANES) {
    const Pair<Words> rows[] = {gather_pairs(image, strip.offsets + x),
                                gather_pairs(image + stride_y, strip.offsets + x)};
    prefetch_below(image, stride_y, strip.offsets[x]);
    Words pixels{};
    UNROLL for (int c = 0; c < STEP; ++c) {
      const auto weight = [&](int j, int i) { return load<Floats>(strip.weights[j][i] + x); };
      const auto tap = [&](int j, int i) {
        const int byte = i * PIXEL_BYTES + c * sizeof(T);
        return widen_lanes<T>(extract<sizeof(T)>(byte < 4 ? rows[j].first : rows[j].second, byte % 4));
      };
      pixels |= narrow_lanes<T>(blend<IDLE_TAPS>(weight, tap)) << 8 * c * int(sizeof(T));
    }
    store_packed<PIXEL_BYTES>(out + x * STEP, pixels);
  }
}

// WIDTH neighbouring channels. Fewer than four are read and written as four; the next pixel overwrites the extra.
constexpr int WIDTH = STEP >= LANES ? LANES : STEP >= 8 ? 8 : 4;
using Channels = Simd<float, WIDTH>;

INLINE Channels load_channels(const T* address) {
  if constexpr (same<T, float>) {
    return load<Channels>(address);
  } else {
    Bits bits{};
    __builtin_memcpy(&bits, address, WIDTH * sizeof(T));
    const Bits lanes = sizeof(T) == 1 ? INTRINSIC(cvtepu8_epi32)(load<__m128i>(&bits))
                                      : INTRINSIC(cvtepu16_epi32)(load<Simd<i64, LANES / 4>>(&bits));
    const Floats values = widen_lanes<T>(Words(lanes));
    return load<Channels>(&values);
  }
}

INLINE void store_channels(T* address, Channels channels) {
  if constexpr (same<T, float>) {
    store(address, channels);
  } else {
    Floats values{};
    store(&values, channels);
    T packed[LANES];
    store_packed<sizeof(T)>(packed, narrow_lanes<T>(values));
    __builtin_memcpy(address, packed, WIDTH * sizeof(T));
  }
}

template <bool IDLE_TAPS>
INLINE void blend_channel_lanes(const Strip& strip, int count, const T* image, i64 stride_y, T* out) {
  _Pragma("GCC unroll 4") for (int x = 0; x < count; ++x) {
    const T* corner = reinterpret_cast<const T*>(reinterpret_cast<const u8*>(image) + strip.offsets[x]);
    for (int next = 0; next < STEP; next += WIDTH) {
      const int c = least(next, greatest(STEP - WIDTH, 0));  // a short last vector overlaps the one before
      prefetch_below(image + c, stride_y, strip.offsets[x]);
      const auto weight = [&](int j, int i) { return strip.weights[j][i][x] - Channels{}; };
      const auto tap = [&](int j, int i) { return load_channels(corner + j * stride_y + i * STEP + c); };
      store_channels(out + x * STEP + c, blend<IDLE_TAPS>(weight, tap));
    }
  }
}

template <bool IDLE_TAPS>
INLINE void blend_strip(const ForwardArgs& args, i64 n, int y, int left, int count, const Strip& strip) {
  for (i64 c = 0; c < args.image.c; c += STEP) {
    const T* image = args.image.at(n, c, 0, 0);
    T* out = args.out.at(n, c, y, left);
    if constexpr (LANE_PER_PIXEL) blend_pixel_lanes<IDLE_TAPS>(strip, count, image, args.image.stride_y, out);
    else blend_channel_lanes<IDLE_TAPS>(strip, count, image, args.image.stride_y, out);
  }
}

OUTLINE void any_pixel(const ForwardArgs& args, i64 n, int y, int x) { warp_pixel(args, n, y, x); }

INLINE void warp_strip(const ForwardArgs& args, i64 n, int y, int left, int count) {
  const Strip strip(args.flow, n, y, left, count, REACH, PIXEL_BYTES, args.image.stride_y * sizeof(T));
  if (strip.has_idle_taps) blend_strip<true>(args, n, y, left, count, strip);
  else blend_strip<false>(args, n, y, left, count, strip);
  for (int i = 0; i < count; i += LANES)
    for (u32 lanes = strip.near_border[i / LANES]; lanes; lanes &= lanes - 1)
      any_pixel(args, n, y, left + i + __builtin_ctz(lanes));
}

KERNEL(const ForwardArgs* shared, i64 first, i64 last) {
  const ForwardArgs args = *shared;
  // The last pixel is left to the general code, which writes nothing past it.
  const int end = args.out.w - 1;
  for (i64 row = first; row < last; ++row) {
    const i64 n = row / args.out.h, y = row % args.out.h;
    // Where the row is no whole number of vectors, the last one steps back over finished pixels.
    for (int x = 0, count; x < end; x += count) {
      x = least(x, end - LANES);
      count = least(STRIP, (end - x) / LANES * LANES);
      warp_strip(args, n, y, x, count);
    }
    any_pixel(args, n, y, end);
  }
}
