// The bilinear warp of dense rows with AVX2 or AVX-512. A task is one row of one sample.
//
// A row is made in strips, in three steps: locate every pixel's taps, blend them as if all lay well
// inside the image, and redo the few that do not with the general code. The second step has no branch,
// and its addresses are known long before they are needed.
//
// Constants, beside those of the headers:
//   PAIRED_FLOW  u and v lie side by side, not in two planes
#include "include/simd.h"
#include "warp/cpu_common.h"

constexpr int PIXEL_BYTES = STEP * sizeof(T);
// Where both taps of a row fit one 8-byte load, a lane takes a pixel. Otherwise it takes a channel.
constexpr bool LANE_PER_PIXEL = PIXEL_BYTES <= 4;
// The pixels to the right of the first tap that a load can touch.
constexpr int REACH = LANE_PER_PIXEL ? 7 / PIXEL_BYTES : STEP < 4 ? 2 : 1;
constexpr int STRIP = 256;

struct Strip {
  alignas(64) int offsets[STRIP];  // of the upper left tap, in bytes
  alignas(64) float weights[2][2][STRIP];
  u32 near_border[STRIP / LANES];  // a bit for each pixel
  bool has_idle_taps;              // some weight is zero, as under a whole-pixel or a purely horizontal flow
};

INLINE void locate(const ForwardArgs& args, i64 n, int y, int left, int count, Strip& strip) {
  const float *us = args.flow.at(n, 0, y, left), *vs = args.flow.at(n, 1, y, left);
  const int columns = args.image.w - REACH, rows = args.image.h - 1, row_bytes = args.image.stride_y * sizeof(T);
  Floats smallest_weight = splat(1.f);
  for (int i = 0; i < count; i += LANES) {
    const auto [u, v] = PAIRED_FLOW ? load_pairs(us + 2 * i) : Pair<Floats>{load<Floats>(us + i), load<Floats>(vs + i)};
    __builtin_prefetch(us + (PAIRED_FLOW ? 2 : 1) * (i + STRIP));  // for the next strip
    __builtin_prefetch(PAIRED_FLOW ? us + 2 * (i + STRIP) + LANES : vs + i + STRIP);
    const Floats whole_u = round_down(u), whole_v = round_down(v);
    // Unknown flow ends up far outside, like any other that is too long.
    const Words column = Words(to_ints(whole_u)) + Words(lane_numbers() + (left + i)), row = Words(to_ints(whole_v)) + y;
    const Ints interior = (column < u32(columns)) & (row < u32(rows));
    store(strip.offsets + i, Ints(row * row_bytes + column * PIXEL_BYTES) & interior);
    strip.near_border[i / LANES] = lanes_where(~interior);

    const Floats wx[] = {1 - (u - whole_u), u - whole_u}, wy[] = {1 - (v - whole_v), v - whole_v};
    UNROLL for (int tap = 0; tap < 4; ++tap) {
      const Floats weight = wy[tap / 2] * wx[tap % 2];
      store(strip.weights[tap / 2][tap % 2] + i, weight);
      smallest_weight = least(weight, smallest_weight);
    }
  }
  strip.has_idle_taps = !is_integer<T> && lanes_where(smallest_weight == 0);
}

// The next output row will most likely need the image row below these taps. The hardware's own
// prefetcher loses track each time the flow steps from one row to another.
INLINE void prefetch_below(const T* image, i64 stride_y, int offset) {
  __builtin_prefetch(reinterpret_cast<const u8*>(image + 2 * stride_y) + offset, 0, 2);
}

// `weight(j, i)` and `tap(j, i)` give vectors.
template <bool IDLE_TAPS, class Weight, class Tap> INLINE auto blend(Weight weight, Tap tap) {
  using V = decltype(tap(0, 0));
  V sum = -V{};
  UNROLL for (int j = 0; j < 2; ++j)
    UNROLL for (int i = 0; i < 2; ++i)
      sum = IDLE_TAPS ? add_tap(sum, weight(j, i), tap(j, i)) : sum + weight(j, i) * tap(j, i);
  return sum;
}

template <bool IDLE_TAPS> INLINE void blend_pixel_lanes(const Strip& strip, int count, const T* image, i64 stride_y, T* out) {
  for (int x = 0; x < count; x += LANES) {
    const Pair<Words> rows[] = {gather_pairs(image, strip.offsets + x), gather_pairs(image + stride_y, strip.offsets + x)};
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

template <bool IDLE_TAPS> INLINE void blend_channel_lanes(const Strip& strip, int count, const T* image, i64 stride_y, T* out) {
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

template <bool IDLE_TAPS> INLINE void blend_strip(const ForwardArgs& args, i64 n, int y, int left, int count, const Strip& strip) {
  for (i64 c = 0; c < args.image.c; c += STEP) {
    const T* image = args.image.at(n, c, 0, 0);
    T* out = args.out.at(n, c, y, left);
    if constexpr (LANE_PER_PIXEL) blend_pixel_lanes<IDLE_TAPS>(strip, count, image, args.image.stride_y, out);
    else blend_channel_lanes<IDLE_TAPS>(strip, count, image, args.image.stride_y, out);
  }
}

OUTLINE void any_pixel(const ForwardArgs& args, i64 n, int y, int x) { warp_pixel(args, n, y, x); }

INLINE void warp_strip(const ForwardArgs& args, i64 n, int y, int left, int count) {
  Strip strip;
  locate(args, n, y, left, count, strip);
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
