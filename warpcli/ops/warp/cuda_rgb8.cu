// The bilinear warp of interleaved 8-bit RGB on a GPU. At 14 bytes a pixel it is bound by instructions
// before memory, so this kernel spends as few as it can:
//   - both taps of a row come from aligned words, not from six loads of a byte;
//   - bytes and floats are converted by permutes and additions, which run four times as fast as `cvt`;
//   - the border rules run only in a thread that has a pixel near the border.
// The lanes of a warp take neighbouring pixels, which keeps each load within a cache line or two.
//
// Constants, beside those of the headers:
//   BORDER, BLOCK_X, BLOCK_Y, ROWS  as in cuda.cu
//   WORD_STORES                     the output's rows are whole, aligned words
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

// Like Position, without `cvt`. Flow that is unknown or past 2^22 gives a `whole` far outside any frame.
struct NearPosition {
  int whole;
  float fraction;

  INLINE NearPosition(int pixel, float flow) {
    constexpr float SIGNED_BIAS = 1.5f * INTEGER_BIAS;
    const float biased = __fadd_rd(flow, SIGNED_BIAS);
    whole = u32(pixel) + bit_cast<u32>(biased) - bit_cast<u32>(SIGNED_BIAS);
    fraction = flow - (biased - SIGNED_BIAS);
  }
};

// Each of these returns the pixel in its three low bytes.
INLINE u32 interior_pixel(const Frame<const u8>& image, NearPosition x, NearPosition y) {
  const u8* corner = image.at(0, y.whole, x.whole);
  const PixelPair upper(corner), lower(corner + image.stride_y);
  u32 rounded[3];
  UNROLL for (int c = 0; c < 3; ++c) {
    const float above = upper.blend(c, x.fraction), below = lower.blend(c, x.fraction);
    rounded[c] = bit_cast<u32>(fmaf(y.fraction, below - above, above) + INTEGER_BIAS);
  }
  return __byte_perm(__byte_perm(rounded[0], rounded[1], 0x40), rounded[2], 0x410);
}

INLINE u32 any_pixel(const Frame<const u8>& image, const Footprint& at) {
  u32 pixel = 0;
  if (at.live)
    UNROLL for (int c = 0; c < 3; ++c) {
      const auto tap = [&](int j, int i) { return widen(load<u8>(image.at(c, at.y.index[j], at.x.index[i]))); };
      pixel |= narrow<u8>(at.blend(tap)) << 8 * c;
    }
  return pixel;
}

KERNEL(BLOCK_X * BLOCK_Y)(const ForwardArgs args, const Origin origin) {
  const int width = args.image.w, height = args.image.h, n = origin.block_z();
  const int x = blockIdx.x * BLOCK_X + threadIdx.x, top = (origin.block_y() * BLOCK_Y + threadIdx.y) * ROWS;
  const Frame<const u8> image(args.image, n, 0);
  const Frame<u8> out(args.out, n, 0);
  const FlowFrame<const float> flow(args.flow, n, 0);

  // No thread leaves early, since the stores shuffle across the warp.
  Vector vectors[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) vectors[r] = load_flow(flow, least(top + r, height - 1), least(x, width - 1));

  // A spare pixel on either side keeps PixelPair inside the row.
  bool interior = true;
  UNROLL for (int r = 0; r < ROWS; ++r)
    interior &= within(NearPosition(x - 1, vectors[r].u).whole, width - 3) &
                within(NearPosition(top + r, vectors[r].v).whole, height - 1);

  u32 pixels[ROWS];
  if (interior) {
    UNROLL for (int r = 0; r < ROWS; ++r) pixels[r] = interior_pixel(image, {x, vectors[r].u}, {top + r, vectors[r].v});
  } else {
    UNROLL for (int r = 0; r < ROWS; ++r)
      pixels[r] = any_pixel(image, Footprint::of(x, top + r, vectors[r], width, height, Border::BORDER));
  }

  UNROLL for (int r = 0; r < ROWS; ++r) {
    const bool inside = x < width && top + r < height;
    if constexpr (WORD_STORES) {
      // Four pixels are three words: each of three lanes fills up its word from the next lane's pixel.
      const int lane = threadIdx.x % 4;
      const u32 next = __shfl_down_sync(WHOLE_WARP, pixels[r], 1);
      const u32 word = __byte_perm(pixels[r], next, 0x654210 >> 4 * lane);
      if (inside && lane < 3) store(out.at(lane, top + r, x), word);
    } else if (inside) {
      UNROLL for (int c = 0; c < 3; ++c) store(out.at(c, top + r, x), u8(pixels[r] >> 8 * c));
    }
  }
}
