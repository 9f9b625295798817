// The splat, for the CPU and the GPU alike, as a gather.
//
// Adding each pixel to its four neighbours would take 4 * (C + 1) atomics, into sums that must first be
// zeroed, and at the end divided and rounded. Instead each pixel joins the list of the cell that it lands
// in, with one exchange. Each output pixel then walks the lists of its four cells, and is written once.
// Where a CPU blends, it has a list for each row of cells instead: see cpu.cpp.
//
// Constants, beside those of the header:
//   MODE
//   OUT     the result's element type: the image's, or float where the gradients need all the digits of a mean
//   BORDER  zeros; or blank, with which the sum is the gradient of a warp that has that border
#pragma once
#include "include/footprint.h"

enum class Mode { sum, average, linear, softmax, nearest };
constexpr bool WEIGHTED = Mode::MODE == Mode::linear || Mode::MODE == Mode::softmax;
constexpr bool NORMALISED = WEIGHTED || Mode::MODE == Mode::average;

constexpr Real LARGEST_EXPONENT = 30;
// A total under the smallest normal float has lost its digits, and has no inverse. It counts as none.
constexpr Real LEAST_TOTAL = 0x1p-126;

// What a pixel of this weight counts for.
INLINE Real mass_of(Real weight) {
  if constexpr (Mode::MODE != Mode::softmax) return weight;
  else return weight != weight ? weight : exponential(clamp(weight, -LARGEST_EXPONENT, LARGEST_EXPONENT));
}

// A hole gets 0, and a total that has overflowed gets NaN. This also serves SIMD vectors, as do the next two.
template <class V> INLINE V inverse_of(V total) {
  return (total < LEAST_TOTAL) & (total > -LEAST_TOTAL) ? V{} : 1 / total + (total - total);
}

// No weight gives 0, even of a value that is not finite.
template <class V> INLINE V times(V weight, V value) { return weight != 0 ? weight * value : V{}; }
template <class V> INLINE V weigh(V share, V mass) { return WEIGHTED ? times(share, mass) : share; }

// Cell k of an axis lies between the centres of pixels k - 1 and k. These are a pixel's shares for the two.
struct Shares {
  Real before, after;

  INLINE Shares(Real flow, int cell, int size) {
    after = Border::BORDER == Border::blank && cell == size ? 0 : Position::of(0, flow).fraction;
    if (Mode::MODE == Mode::nearest) after = after >= Real(0.5);
    before = 1 - after;
  }
  INLINE Real operator[](int side) const { return side ? after : before; }
};

enum class Phase : i64 { clear, link, gather };
constexpr int END = -1;

// The rows of the three inputs run on from one into the next, so a pixel's number says where it lies.
struct ForwardArgs {
  Tensor<const T> image;
  Tensor<const Real> flow, weight;
  Tensor<int> lists;  // planes of H+1,W+1: the first pixel of each list, the next after each pixel, any shortcuts
  Tensor<Real> total;  // N,1,H,W: the weight that each pixel got, in the modes that divide by it
  Tensor<OUT> out;
  Phase phase;

  INLINE int* head(i64 n, int y, int x) const { return lists.at(n, 0, y, 0) + x; }
  INLINE int* link(i64 n, int pixel) const { return lists.at(n, 1, 0, 0) + pixel; }

  // The head of the list that a pixel joins; null if its flow is unknown or leads outside.
  INLINE int* landing(i64 n, int y, int x, Vector vector) const {
    if (!is_known(vector.u) || !is_known(vector.v)) return nullptr;
    constexpr int FIRST = Border::BORDER == Border::blank;
    const int row = Position::of(y, vector.v).whole + 1, column = Position::of(x, vector.u).whole + 1;
    const bool inside = within(row - FIRST, lists.h - FIRST) && within(column - FIRST, lists.w - FIRST);
    return inside ? head(n, row, column) : nullptr;
  }
};
