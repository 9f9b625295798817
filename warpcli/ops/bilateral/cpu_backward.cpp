// The slice's gradients on a CPU. A task is the pixels between two rows of nodes, in one sample.
//
// `d_grid` holds two grids, which the caller adds: a task writes its upper row of nodes into the first
// and its lower row into the second. So no two tasks share a sum, and the threads need no atomics.
#include "bilateral/cpu_common.h"
#include "bilateral/gradients.h"

using Args = BackwardArgs<Real>;

INLINE void backward_row(const Args& args, i64 n, int y, const Columns& columns, const Real* table,
                         Real* __restrict sums) {
  const Axis depth = Axes(args).z;
  const int bins = depth.nodes;
  for (int x = 0; x < args.image.w; ++x) {
    const BackwardPixel pixel = BackwardPixel::read(args, n, y, x);
    const Cell column = columns[x], z = depth.cell(pixel.guide);
    if (NEED_PIXELS) {
      Real lower[PADDED], upper[PADDED];
      blend_nodes(table, column, z.lower, bins, lower);
      blend_nodes(table, column, z.upper, bins, upper);
      pixel.store_gradients(args, n, y, x, z, [&](int k) { return Bins{lower[k], upper[k]}; });
    }
    if (NEED_GRID) {
      Real d_coefficients[PADDED] = {};
      EACH(k, COEFFICIENTS) d_coefficients[k] = pixel.d_coefficient(k);
      UNROLL for (int corner = 0; corner < 4; ++corner) {
        const Real weight = (corner / 2 ? column.t : 1 - column.t) * (corner % 2 ? z.t : 1 - z.t);
        Real* node =
            sums + ByBin::index(corner / 2 ? column.upper : column.lower, corner % 2 ? z.upper : z.lower, 0, bins);
        EACH(q, PADDED / 4) {
          Quad sum, term;
          __builtin_memcpy(&sum, node + 4 * q, sizeof sum);
          __builtin_memcpy(&term, d_coefficients + 4 * q, sizeof term);
          sum += weight * term;
          __builtin_memcpy(node + 4 * q, &sum, sizeof sum);
        }
      }
    }
  }
}

KERNEL(const Args* shared, i64 first, i64 last) {
  const Args args = *shared;
  const i64 height = args.image.h, node_rows = args.grid.h;
  const Axes axes(args);
  const Columns columns(axes.x, args.image.w);
  RowTable<ByBin> rows(args.grid);
  for (i64 task = first; task < last; ++task) {
    const i64 n = task / node_rows, node_row = task % node_rows;
    const Buffer<Real> sums(rows.size), above(rows.size), below(rows.size);
    const int bottom = axes.y.first_pixel(node_row + 1, height);
    for (int y = node_row ? axes.y.first_pixel(node_row, height) : 0; y < bottom; ++y) {
      const Cell row = axes.y.cell_of_pixel(y, height);
      backward_row(args, n, y, columns, rows.blend(n, row), sums.data);
      const Real t = row.upper > row.lower ? row.t : 0;
      for (i64 i = 0; NEED_GRID && i < rows.size; ++i) {
        above[i] += (1 - t) * sums[i];
        below[i] += t * sums[i];
        sums[i] = 0;
      }
    }
    if (NEED_GRID) rows.each([&](i64 index, int k, int z, int node) {
      *args.d_grid.at(n * COEFFICIENTS + k, z, node_row, node) = above[index];
      if (node_row + 1 < node_rows)
        *args.d_grid.at(args.grid.n + n * COEFFICIENTS + k, z, node_row + 1, node) = below[index];
    });
  }
}
