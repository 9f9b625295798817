// The bilinear warp of interleaved 8-bit RGB on a GPU. At 14 bytes a pixel it is bound by instructions
// before memory, so this kernel spends as few as it can:
//   - both taps of a row come from aligned words, not from six loads of a byte;
//   - bytes and floats are converted by permutes and additions, which run four times as fast as `cvt`;
//   - the border rules run only in a thread that has a pixel near the border.
// The lanes of a warp take neighbouring pixels, which keeps each load within a cache line or two.
//
// Constants, beside those of the headers: BORDER.
#include "warp/cuda_common.h"

constexpr u32 BIAS_BITS = 0x4b000000;  // INTEGER_BIAS

// The six bytes of two neighbouring pixels.
struct PixelPair {
  u32 low, high;

  // Reads up to three bytes on either side of the six.
  INLINE explicit PixelPair(const u8* address) {
    const u32 skew = u64(address) & 3;
    const u32* words = reinterpret_cast<const u32*>(address - skew);
    const u32 first = __ldg(words), second = __ldg(words + 1), third = skew == 3 ? __ldg(words + 2) : 0;
    low = __funnelshift_r(first, second, 8 * skew);
    high = __funnelshift_r(second, third, 8 * skew);
  }

  INLINE float biased(int byte) const {
    return bit_cast<float>(__byte_perm(byte < 4 ? low : high, BIAS_BITS, 0x7440 + byte % 4));
  }

  INLINE float blend(int c, float t) const {
    return fmaf(t, biased(c + 3) - biased(c), biased(c) - INTEGER_BIAS);
  }
};

INLINE Group interior_pixel(const ImageFrame<const u8>& image, Position x, Position y) {
  const u8* corner = image.at(0, y.whole, x.whole);
  const PixelPair upper(corner), lower(corner + image.stride_y);
  Group pixel;
  UNROLL for (int c = 0; c < 3; ++c) {
    const float above = upper.blend(c, x.fraction), below = lower.blend(c, x.fraction);
    pixel[c] = bit_cast<u32>(fmaf(y.fraction, below - above, above) + INTEGER_BIAS);
  }
  return pixel;
}

INLINE Group any_pixel(const ImageFrame<const u8>& image, const Footprint& at) {
  Group pixel{};
  if (at.live)
    UNROLL for (int c = 0; c < 3; ++c)
      pixel[c] = narrow<u8>(at.blend([&](int j, int i) {
        return widen(load<u8>(image.at(c, at.y.index[j], at.x.index[i])));
      }));
  return pixel;
}

KERNEL(THREADS)(const Args args, const Origin origin) {
  const int width = args.image.w, height = args.image.h, n = origin.block_z();
  const Patch patch = Patch::of_thread(origin, width);
  const int x = patch.x, top = patch.top;
  if (x >= width || top >= height) return;
  const ImageFrame<const u8> image(args.image, n);
  const ImageFrame<u8> out(args.out, n);
  const FlowFrame<const float> flow(args.flow, n);
  const auto store_pixel = [&](int y, Group pixel) { store_group(out, GROUP, y, x, pixel); };

  if (top + ROWS <= height) {
    Vector vectors[ROWS];
    UNROLL for (int r = 0; r < ROWS; ++r) vectors[r] = load_flow(flow, top + r, x);
    fetch_ahead(args, origin, patch, 1);
    // A spare pixel on either side keeps PixelPair inside the row.
    bool interior = true;
    UNROLL for (int r = 0; r < ROWS; ++r)
      interior &= within(near_position(x, vectors[r].u).whole - 1, width - 3) &
                  within(near_position(top + r, vectors[r].v).whole, height - 1);
    if (interior) {
      Group pixels[ROWS];
      UNROLL for (int r = 0; r < ROWS; ++r)
        pixels[r] = interior_pixel(image, near_position(x, vectors[r].u), near_position(top + r, vectors[r].v));
      UNROLL for (int r = 0; r < ROWS; ++r) store_pixel(top + r, pixels[r]);
      return;
    }
  }
  // Not unrolled, which would set the whole kernel's register count.
  _Pragma("unroll 1") for (int y = top; y < least(top + ROWS, height); ++y)
    store_pixel(y, any_pixel(image, Footprint::of(x, y, load_flow(flow, y, x), width, height, Border::BORDER)));
}
