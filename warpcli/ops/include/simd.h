// Vectors as wide as the target has: 8 lanes with AVX2, 16 with AVX-512. Arithmetic, comparisons and
// `?:` come with the compiler's vector types; this file adds the operations that have no operator.
#pragma once
#include <immintrin.h>

#include "include/cpu.h"

#ifdef __AVX512F__
constexpr int LANES = 16;
#define INTRINSIC(name) _mm512_##name
using Bits = __m512i;
#else
constexpr int LANES = 8;
#define INTRINSIC(name) _mm256_##name
using Bits = __m256i;
#endif

template <class E, int COUNT> struct VectorOf { typedef E type __attribute__((vector_size(COUNT * sizeof(E)))); };
template <class E, int COUNT = LANES> using Simd = typename VectorOf<E, COUNT>::type;
using Floats = Simd<float>;
using Ints = Simd<int>;
using Words = Simd<u32>;

INLINE Floats splat(float value) { return INTRINSIC(set1_ps)(value); }
INLINE Ints splat(int value) { return Ints{} + value; }
INLINE Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }
// Rounds to nearest. NaN, and anything that does not fit, becomes the most negative int.
INLINE Ints to_ints(Floats values) { return Ints(INTRINSIC(cvtps_epi32)(values)); }

INLINE Ints lane_numbers() {
  static constexpr int NUMBERS[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Ints>(NUMBERS);
}

template <class V> struct Pair { V first, second; };

#ifdef __AVX512F__

INLINE Floats round_down(Floats values) { return _mm512_floor_ps(values); }
// One bit for each lane in which a comparison held.
INLINE u32 lanes_where(Ints condition) { return _mm512_movepi32_mask(Bits(condition)); }
INLINE Words permute(Words values, Ints from) { return Words(_mm512_permutexvar_epi32(Bits(from), Bits(values))); }

// The even and the odd floats of 2 * LANES.
INLINE Pair<Floats> load_pairs(const float* address) {
  const Floats low = load<Floats>(address), high = load<Floats>(address + LANES);
  const Ints even = 2 * lane_numbers();
  return {_mm512_permutex2var_ps(low, Bits(even), high), _mm512_permutex2var_ps(low, Bits(even + 1), high)};
}

#else

INLINE Floats round_down(Floats values) { return _mm256_floor_ps(values); }
INLINE u32 lanes_where(Ints condition) { return _mm256_movemask_ps(Floats(condition)); }
INLINE Words permute(Words values, Ints from) { return Words(_mm256_permutevar8x32_epi32(Bits(values), Bits(from))); }

INLINE Pair<Floats> load_pairs(const float* address) {
  const auto quarters = [&](int first) {
    return _mm256_set_m128(_mm_loadu_ps(address + first + 8), _mm_loadu_ps(address + first));
  };
  return {_mm256_shuffle_ps(quarters(0), quarters(4), 0x88), _mm256_shuffle_ps(quarters(0), quarters(4), 0xdd)};
}

#endif

// The two words at each of LANES byte offsets. Plain loads beat the gather instructions on AMD, and on
// Intel with the Downfall microcode.
INLINE Pair<Words> gather_pairs(const void* base, const int* offsets) {
  const auto at = [&](int lane) { return load<i64>(static_cast<const u8*>(base) + offsets[lane]); };
#ifdef __AVX512F__
  const auto pairs = [&](int first) {
    __m512i all = _mm512_set1_epi64(at(first));
    UNROLL for (int i = 1; i < 8; ++i) all = _mm512_mask_set1_epi64(all, 1 << i, at(first + i / 2 * 4 + i % 2));
    return Floats(all);
  };
#else
  const auto pairs = [&](int first) {
    const auto everywhere = [&](int lane) { return _mm256_set1_epi64x(at(first + lane)); };
    return Floats(_mm256_blend_epi32(_mm256_blend_epi32(everywhere(0), everywhere(1), 0x0c),
                                     _mm256_blend_epi32(everywhere(4), everywhere(5), 0xc0), 0xf0));
  };
#endif
  const Floats low = pairs(0), high = pairs(2);
  return {Words(INTRINSIC(shuffle_ps)(low, high, 0x88)), Words(INTRINSIC(shuffle_ps)(low, high, 0xdd))};
}

// Each lane's BYTES bytes from byte FIRST on, moved to the bottom of the lane.
template <int BYTES> INLINE Words extract(Words words, int first) {
  if constexpr (BYTES == 4) return words;
  constexpr u32 MASK = (1ull << 8 * BYTES) - 1;
  if (first == 0) return words & MASK;
  if (first + BYTES == 4) return words >> 8 * first;
  const Ints pattern = (lane_numbers() % 4 * 4 + first) | int(0x80808000);
  return Words(INTRINSIC(shuffle_epi8)(Bits(words), Bits(pattern)));
}

// BYTES bytes for each lane, with no gaps, into its low bytes. Its others are not defined.
template <int BYTES> INLINE Words load_packed(const void* address) {
  if constexpr (BYTES == 4) return load<Words>(address);
#ifdef __AVX512F__
  const Words words = Words(_mm512_maskz_loadu_epi32((1 << 4 * BYTES) - 1, address));
#else
  const Words words = Words(_mm256_maskload_epi32(static_cast<const int*>(address), Bits(lane_numbers() < 2 * BYTES)));
#endif
  // First each group of four lanes gets its words, then each lane its bytes.
  const Words groups = permute(words, lane_numbers() / 4 * BYTES + lane_numbers() % 4);
  return Words(INTRINSIC(shuffle_epi8)(Bits(groups), Bits(lane_numbers() % 4 * BYTES * 0x01010101 + 0x03020100)));
}

// Stores the BYTES low bytes of each lane, with no gaps.
template <int BYTES> INLINE void store_packed(void* address, Words words) {
  if constexpr (BYTES < 4) {
    // First within each group of four lanes, then the groups together.
    constexpr auto from = [](int word) {
      int pattern = 0;
      for (int i = 0; i < 4; ++i) pattern |= ((4 * word + i) / BYTES * 4 + (4 * word + i) % BYTES) % 16 << 8 * i;
      return pattern;
    };
    const Ints word = lane_numbers() % 4;
    const Ints pattern = word == 0 ? splat(from(0)) : word == 1 ? splat(from(1)) : splat(from(2));
    words = Words(INTRINSIC(shuffle_epi8)(Bits(words), Bits(pattern)));
    words = permute(words, lane_numbers() / BYTES * 4 + lane_numbers() % BYTES);
  }
#ifdef __AVX512F__
  _mm512_mask_storeu_epi32(address, (1 << 4 * BYTES) - 1, Bits(words));
#else
  const __m128i low = _mm256_castsi256_si128(Bits(words));
  if constexpr (BYTES == 1) store(address, low[0]);
  if constexpr (BYTES == 2 || BYTES == 3) store(address, low);
  if constexpr (BYTES == 3) store(static_cast<u8*>(address) + 16, Bits(words)[2]);
  if constexpr (BYTES == 4) store(address, words);
#endif
}

// widen() and narrow() for elements that lie in the low bits of each lane.
template <class T> INLINE Floats widen_lanes(Words bits) {
  if constexpr (is_integer<T>) return to_floats(Ints(bits));
  else if constexpr (same<T, bf16>) return Floats(bits << 16);
  else if constexpr (same<T, float>) return Floats(bits);
#ifdef __AVX512F__
  else return _mm512_cvtph_ps(_mm512_cvtepi32_epi16(Bits(bits)));
#else
  else
    return _mm256_cvtph_ps(
        _mm_packus_epi32(_mm256_castsi256_si128(Bits(bits)), _mm256_extracti128_si256(Bits(bits), 1)));
#endif
}

// Integers must be in range already.
template <class T> INLINE Words narrow_lanes(Floats values) {
  const Words bits = Words(values);
  if constexpr (is_integer<T>) return Words(to_ints(values));
  else if constexpr (same<T, bf16>)
    return values != values ? Words{} + 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  else if constexpr (same<T, float>) return bits;
  else return Words(INTRINSIC(cvtepu16_epi32)(INTRINSIC(cvtps_ph)(values, _MM_FROUND_TO_NEAREST_INT)));
}
