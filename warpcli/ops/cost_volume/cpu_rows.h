// What both passes share on a CPU. A task is one row of a strip of a lattice. Its operands are first copied into
// dense rows of reals, with zeros beyond the edges, so the arithmetic is the same for every dtype and layout.
#pragma once
#include "cost_volume/lattice.h"
#include "include/cpu.h"
#include "include/widest.h"

// AVX-512's vectors are no faster here: nearly every load is unaligned, and would span two cache lines.
constexpr int VECTOR_BYTES = WIDEST_VECTOR < 32 ? WIDEST_VECTOR : 32;
typedef Real Reals __attribute__((vector_size(VECTOR_BYTES)));
constexpr int LANES = VECTOR_BYTES / sizeof(Real);

template <class Tensors> struct Args : Tensors {
  i64 radius, dilation;
  i64 strip;  // the width of a task
};

struct Task {
  i64 strip;  // tasks that share it follow one another, from the top down
  int y, x;
  Phase phase;

  // The phase's `n` is what is left of the number, and so may count more than the samples.
  INLINE Task(i64 number, const Tensor<const T>& frame, int dilation, int strip_width) {
    y = take(number, ceil_div(frame.h, dilation));
    strip = number;
    x = take(number, ceil_div(ceil_div(frame.w, dilation), strip_width)) * strip_width;
    phase.x = take(number, least<i64>(dilation, frame.w));
    phase.y = take(number, least<i64>(dilation, frame.h));
    phase.n = number;
  }
};

// Reads `count` pixels from (y, x) on, of which any may lie outside.
OUTLINE void read_row(const Lattice<const T>& from, int c, int y, int x, int count, Real* __restrict to) {
  const int begin = clamp(-x, 0, count), end = within(y, from.h) ? clamp(from.w - x, begin, count) : begin;
  const T* __restrict row = from.at(c, y, x);
  for (int i = 0; i < begin; ++i) to[i] = 0;
  if (from.stride_x == 1)
    for (int i = begin; i < end; ++i) to[i] = widen(row[i]);
  else
    for (int i = begin; i < end; ++i) to[i] = widen(row[i * from.stride_x]);
  for (int i = end; i < count; ++i) to[i] = 0;
}

OUTLINE void write_row(const Lattice<T>& to, int c, int y, int x, int count, const Real* __restrict from) {
  T* __restrict row = to.at(c, y, x);
  if (to.stride_x == 1)
    for (int i = 0; i < count; ++i) row[i] = narrow<T>(from[i]);
  else
    for (int i = 0; i < count; ++i) row[i * to.stride_x] = narrow<T>(from[i]);
}

// The rows within the radius of a task's, each with all of its channels, `pitch` apart. The next task needs all
// but one of them again, so they are kept in a ring.
class Neighbourhood {
 public:
  const i64 pitch;

  Neighbourhood(i64 channels, int height, int pitch, int radius)
      : pitch(pitch), radius(radius), slots(least(2 * radius + 1, height)), size(channels * pitch),
        rows((slots + 1) * size) {}

  INLINE void move_to(const Task& task, const Lattice<const T>& from) {
    if (task.strip != strip) strip = task.strip, next = greatest(task.y - radius, 0), height = from.h;
    for (; next <= task.y + radius && next < height; ++next)
      for (int c = 0; c < from.c; ++c) read_row(from, c, next, task.x - radius, pitch, row(next) + c * pitch);
  }

  // It starts `radius` pixels left of the strip. The slot after the ring stays zero, for the rows outside.
  INLINE Real* row(int y) const { return rows.data + (within(y, height) ? y % slots : slots) * size; }

 private:
  const int radius, slots;
  const i64 size;
  const Buffer<Real> rows;
  i64 strip = -1;
  int next = 0, height = 0;
};
