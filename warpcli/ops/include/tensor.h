// Element types and tensors, for the CPU and the GPU alike. NVRTC has no standard library, so none is used.
#pragma once

#ifdef __CUDACC__
#define INLINE __device__ __forceinline__
#define OUTLINE __device__ __noinline__
#define UNROLL _Pragma("unroll")
#define INLINE_LAMBDA
#else
#define INLINE inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline))
#define UNROLL _Pragma("GCC unroll 16")
#define INLINE_LAMBDA __attribute__((always_inline))
#endif

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;

template <bool FIRST, class A, class B> struct Choose { using type = A; };
template <class A, class B> struct Choose<false, A, B> { using type = B; };
template <bool FIRST, class A, class B> using Either = typename Choose<FIRST, A, B>::type;

// The type that arithmetic on T is done in.
template <class T> using RealOf = Either<same<T, double>, double, float>;
template <class T> constexpr bool is_integer = same<T, u8> || same<T, u16>;
// The value of T that stands for white.
template <class T> constexpr float WHITE = same<T, u8> ? 255 : same<T, u16> ? 65535 : 1;

// Filled in by jit/kernel.py. The strides count elements.
template <class T> struct Tensor {
  T* data;
  i64 n, c, h, w;
  i64 stride_n, stride_c, stride_y, stride_x;

  INLINE T* at(i64 n, i64 c, i64 y, i64 x) const {
    return data + n * stride_n + c * stride_c + y * stride_y + x * stride_x;
  }
};

template <class To, class From> INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
#ifdef __CUDACC__
  memcpy(&to, &from, sizeof to);
#else
  __builtin_memcpy(&to, &from, sizeof to);
#endif
  return to;
}

// One sample of a tensor, from some channel on. KNOWN_STEP is the distance between pixels where it is
// known when compiling, which turns most address arithmetic into constants; else it is 0.
template <class T, int KNOWN_STEP, class Index = i64> struct Frame {
  T* data;
  Index stride_c, stride_y, stride_x;

  INLINE Frame(const Tensor<T>& tensor, i64 n, i64 c = 0)
      : data(tensor.at(n, c, 0, 0)),
        stride_c(KNOWN_STEP > 1 ? 1 : tensor.stride_c),
        stride_y(tensor.stride_y),
        stride_x(KNOWN_STEP ? KNOWN_STEP : tensor.stride_x) {}

  INLINE T* at(int c, int y, int x) const { return data + c * stride_c + (y * stride_y + x * stride_x); }
};

// These also serve SIMD vectors. A NaN in the first argument gives the second, so clamp() turns NaN into `low`.
template <class V> INLINE V least(V a, V b) { return a < b ? a : b; }
template <class V> INLINE V greatest(V a, V b) { return a > b ? a : b; }
#ifdef __CUDACC__
// One instruction each, where `?:` is two.
INLINE float least(float a, float b) { return fminf(a, b); }
INLINE float greatest(float a, float b) { return fmaxf(a, b); }
#endif
template <class V> INLINE V clamp(V value, V low, V high) { return least(greatest(value, low), high); }

#ifdef __CUDACC__
#define MATH(name) name
#else
#define MATH(name) __builtin_##name
#endif
INLINE float magnitude(float value) { return MATH(fabsf)(value); }
INLINE double magnitude(double value) { return MATH(fabs)(value); }
INLINE double exponential(double value) { return MATH(exp)(value); }
#ifdef __CUDACC__
INLINE float exponential(float value) { return expf(value); }
#else
// For -87..88, within two units in the last place. A loop that calls expf() is not vectorised.
INLINE float exponential(float value) {
  constexpr float LOG2_E = 1.44269504f, LN2_HEAD = 0x1.62e4p-1f, LN2_TAIL = 0x1.7f7d1cp-20f, ROUNDER = 0x1.8p23f;
  const float rounded = value * LOG2_E + ROUNDER, twos = rounded - ROUNDER;
  const float rest = value - twos * LN2_HEAD - twos * LN2_TAIL;
  constexpr float FACTORIALS[] = {5040, 720, 120, 24, 6, 2, 1, 1};
  float series = 1 / FACTORIALS[0];
  UNROLL for (int i = 1; i < 8; ++i) series = series * rest + 1 / FACTORIALS[i];
  return bit_cast<float>(bit_cast<u32>(series) + (bit_cast<u32>(rounded) << 23));
}
#endif

// Of a component of flow. NaN is not.
template <class Real> INLINE bool is_known(Real component) { return magnitude(component) <= Real(LARGEST_FLOW); }

INLINE bool within(int index, int size) { return u32(index) < u32(size); }

// For values that fit an int.
template <class Real> INLINE int floor_to_int(Real value) {
#if defined(__CUDACC__)
  return int(floor(value));
#elif defined(__SSE4_1__) || defined(__aarch64__)
  return int(__builtin_floor(value));
#else
  return int(value) - (value < int(value));  // without SSE4.1, floor() is a library call
#endif
}

INLINE float widen_half(u16 bits) {
#if defined(__CUDACC__)
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#elif defined(__F16C__) && defined(__clang__)
  __fp16 half;
  __builtin_memcpy(&half, &bits, sizeof half);
  return half;
#elif defined(__F16C__)
  typedef short Halves __attribute__((vector_size(16)));
  return __builtin_ia32_vcvtph2ps(Halves{short(bits)})[0];
#else
  // Scaling moves the exponent's bias, and gets subnormals right too.
  const u32 sign = u32(bits & 0x8000) << 16, magnitude = u32(bits & 0x7fff) << 13;
  if (magnitude >= 0x0f800000) return bit_cast<float>(sign | magnitude | 0x7f800000);
  return bit_cast<float>(sign | bit_cast<u32>(bit_cast<float>(magnitude) * 0x1p112f));
#endif
}

INLINE u16 narrow_half(float value) {
#if defined(__CUDACC__)
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#elif defined(__F16C__)
  typedef float Floats __attribute__((vector_size(16)));
  return __builtin_ia32_vcvtps2ph(Floats{value}, 0)[0];
#else
  const u32 sign = bit_cast<u32>(value) >> 16 & 0x8000, magnitude = bit_cast<u32>(value) & 0x7fffffff;
  if (magnitude >= 0x47800000) return sign | (magnitude > 0x7f800000 ? 0x7e00 : 0x7c00);
  // A float near 0.5 has the last place of a subnormal half, so the addition does the rounding.
  if (magnitude < 0x38800000) return sign | (bit_cast<u32>(bit_cast<float>(magnitude) + 0.5f) - 0x3f000000);
  return sign | (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
#endif
}

INLINE u16 narrow_bfloat(float value) {
#if __CUDA_ARCH__ >= 800
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const u32 bits = bit_cast<u32>(value);
  return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

// Adding this to a float in 0..2^23 rounds it to the nearest integer, and leaves that in the low bits.
constexpr float INTEGER_BIAS = 0x1p23f;

template <class T> INLINE RealOf<T> widen(T value) {
  if constexpr (same<T, f16>) return widen_half(value.bits);
  else if constexpr (same<T, bf16>) return bit_cast<float>(u32(value.bits) << 16);
#ifdef __CUDACC__
  // Two instructions that each run four times as fast as `cvt`.
  else if constexpr (is_integer<T>) return bit_cast<float>(bit_cast<u32>(INTEGER_BIAS) | value) - INTEGER_BIAS;
#endif
  else return value;
}

// Rounds to nearest, ties to even. Integers saturate.
template <class T> INLINE T narrow(RealOf<T> value) {
  if constexpr (same<T, f16>) return {narrow_half(value)};
  else if constexpr (same<T, bf16>) return {narrow_bfloat(value)};
  else if constexpr (is_integer<T>) return T(bit_cast<u32>(clamp(value, 0.f, WHITE<T>) + INTEGER_BIAS));
  else return value;
}
