// The grid as one row of pixels sees it: blended in y once, and laid out as the kernel likes.
#pragma once
#include "bilateral/slicing.h"
#include "include/cpu.h"

// `Order::index(node, z, k, bins)` is where a coefficient goes, and `Order::node_size(bins)` how many a node has.
template <class Order> class RowTable {
 public:
  const i64 size;

  explicit RowTable(const Tensor<const Real>& grid)
      : size(grid.w * Order::node_size(grid.c)), grid(grid), above(size), below(size), blended(size) {}

  // The nodes above and below are rearranged only when the row enters another cell.
  const Real* blend(i64 n, Cell row) {
    if (n * grid.h + row.lower != loaded) {
      loaded = n * grid.h + row.lower;
      each([&](i64 index, int k, int z, int node) {
        above[index] = *grid.at(n * COEFFICIENTS + k, z, row.lower, node);
        below[index] = *grid.at(n * COEFFICIENTS + k, z, row.upper, node);
      });
    }
    for (i64 i = 0; i < size; ++i) blended[i] = lerp(above[i], below[i], row.t);
    return blended.data;
  }

  template <class Visit> INLINE void each(Visit visit) const {
    for (int k = 0; k < COEFFICIENTS; ++k)
      for (int z = 0; z < grid.c; ++z)
        for (int node = 0; node < grid.w; ++node) visit(Order::index(node, z, k, grid.c), k, z, node);
  }

 private:
  const Tensor<const Real> grid;
  const Buffer<Real> above, below, blended;
  i64 loaded = -1;
};

// A node's coefficients for one bin lie together, for loops over them that the compiler vectorises.
struct ByBin {
  static INLINE i64 node_size(i64 bins) { return bins * PADDED; }
  static INLINE i64 index(i64 node, i64 z, i64 k, i64 bins) { return (node * bins + z) * PADDED + k; }
};

// Four coefficients. These compile to SSE or NEON, or to scalar code where there is neither.
typedef Real Quad __attribute__((vector_size(4 * sizeof(Real))));

// All coefficients in one bin, blended in x.
INLINE void blend_nodes(const Real* table, Cell column, int z, int bins, Real (&out)[PADDED]) {
  const Real *left = table + ByBin::index(column.lower, z, 0, bins),
             *right = table + ByBin::index(column.upper, z, 0, bins);
  EACH(q, PADDED / 4) {
    Quad a, b;
    __builtin_memcpy(&a, left + 4 * q, sizeof a);
    __builtin_memcpy(&b, right + 4 * q, sizeof b);
    a += column.t * (b - a);
    __builtin_memcpy(out + 4 * q, &a, sizeof a);
  }
}

struct Columns : Buffer<Cell> {
  Columns(Axis axis, i64 width) : Buffer<Cell>(width) {
    for (i64 x = 0; x < width; ++x) data[x] = axis.cell_of_pixel(x, width);
  }
};

// One pixel, from its row's table in the order of ByBin.
INLINE void slice_pixel(const Real* table, Cell column, Axis depth, const Pixel& pixel, Real (&out)[OUTPUTS]) {
  const Cell z = depth.cell(pixel.guide);
  Real lower[PADDED], upper[PADDED];
  blend_nodes(table, column, z.lower, depth.nodes, lower);
  blend_nodes(table, column, z.upper, depth.nodes, upper);
  EACH(k, PADDED) lower[k] = lerp(lower[k], upper[k], z.t);
  apply([&](int k) { return lower[k]; }, pixel.in, out);
}

// Part of a row as planes of floats, whatever the tensors hold. A vector may run past its end.
constexpr int STRIP = 256, OVERRUN = 16;
struct Strip {
  alignas(64) float in[INPUTS][STRIP + OVERRUN], guide[STRIP + OVERRUN], out[OUTPUTS][STRIP + OVERRUN];
};
