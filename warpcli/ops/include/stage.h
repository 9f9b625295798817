// For a kernel that does the same thing at every place of a grid, and so is one source for the CPU and the GPU.
// Its file defines `Args`, with an `Extent` as its last member and a method `at(n, y, x)`, and ends with `STAGE`.
// ops/stages.py launches it.
#pragma once
#ifdef __CUDACC__
#include "include/cuda.h"
#else
#include "include/cpu.h"
#endif

struct Extent { i64 n, h, w; };

#ifdef __CUDACC__
#define STAGE                                                                                         \
  KERNEL(BLOCK_X * BLOCK_Y)(const Args args, const Origin origin) {                                   \
    const int x = blockIdx.x * BLOCK_X + threadIdx.x, y = origin.block_y() * BLOCK_Y + threadIdx.y;   \
    if (x < args.extent.w && y < args.extent.h) args.at(origin.block_z(), y, x);                      \
  }
#else
// A task is a row. The copy tells the compiler that no store can change the arguments.
#define STAGE                                                                                         \
  KERNEL(const Args* shared, i64 first, i64 last) {                                                   \
    const Args args = *shared;                                                                        \
    for (i64 row = first; row < last; ++row) {                                                        \
      const int n = row / args.extent.h, y = row % args.extent.h, width = args.extent.w;              \
      for (int x = 0; x < width; ++x) args.at(n, y, x);                                               \
    }                                                                                                 \
  }
#endif

INLINE float root(float value) { return MATH(sqrtf)(value); }
INLINE float squared(float value) { return value * value; }

// A vector of flow, or a position, in pixels.
struct Vec {
  float u, v;

  INLINE Vec operator+(Vec other) const { return {u + other.u, v + other.v}; }
  INLINE Vec operator-(Vec other) const { return {u - other.u, v - other.v}; }
  INLINE Vec operator*(float factor) const { return {u * factor, v * factor}; }
  INLINE float square() const { return u * u + v * v; }  // the square of its length
  INLINE bool is_known() const { return ::is_known(u) && ::is_known(v); }
};

INLINE Vec place(int y, int x) { return {float(x), float(y)}; }
INLINE Vec unknown() { return {bit_cast<float>(0x7fc00000), bit_cast<float>(0x7fc00000)}; }

// Sundaram et al.'s test of a vector and the vector back from where it lands.
INLINE bool agree(Vec there, Vec back) {
  return back.is_known() && (there + back).square() <= 0.01f * (there.square() + back.square()) + 0.5f;
}

// One dense sample of a tensor, whose channels together are an E.
template <class E> struct Grid {
  E* data;
  int h, w;

  template <class T>
  INLINE Grid(const Tensor<T>& tensor, int n = 0) : data((E*)tensor.at(n, 0, 0, 0)), h(tensor.h), w(tensor.w) {}

  INLINE E& operator()(int y, int x) const { return data[y * w + x]; }
  INLINE E& clamped(int y, int x) const { return (*this)(clamp(y, 0, h - 1), clamp(x, 0, w - 1)); }
  INLINE bool has(int y, int x) const { return within(y, h) && within(x, w); }
  // Whether a position lies on one of its pixels.
  INLINE bool covers(Vec at) const { return at.u >= -0.5f && at.u < w - 0.5f && at.v >= -0.5f && at.v < h - 0.5f; }
  // The nearest position between the centres of its outer pixels. NaN becomes 0.
  INLINE Vec inside(Vec at) const { return {clamp(at.u, 0.f, w - 1.f), clamp(at.v, 0.f, h - 1.f)}; }

  // The pixel on which a position lies that it covers.
  INLINE E& under(Vec at) const { return (*this)(least(int(at.v + 0.5f), h - 1), least(int(at.u + 0.5f), w - 1)); }
  INLINE E& nearest(Vec at) const { return under(inside(at)); }

  INLINE auto bilinear(Vec at) const {
    const Vec to = inside(at);
    const int x = int(to.u), y = int(to.v);
    const float s = to.u - x, t = to.v - y;
    // A tap of no weight is not read, since it may lie outside or be unknown.
    const E *top = &(*this)(y, x), *bottom = t > 0 ? top + w : top;
    const int right = s > 0;
    return (top[0] * (1 - s) + top[right] * s) * (1 - t) + (bottom[0] * (1 - s) + bottom[right] * s) * t;
  }
};
