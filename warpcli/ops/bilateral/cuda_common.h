// Reading the grid straight from global memory, for the general GPU kernels.
#pragma once
#include "bilateral/slicing.h"
#include "include/cuda.h"

struct Corners {
  Cell y, x;

  template <class Image>
  INLINE Corners(Axes axes, const Image& image, int row, int column)
      : y(axes.y.cell_of_pixel(row, image.h)), x(axes.x.cell_of_pixel(column, image.w)) {}

  // Coefficient k in bin z, blended in x and y.
  INLINE Real blend(const Tensor<const Real>& grid, i64 n, int k, int z) const {
    const auto node = [&](int row, int column) { return load<Real>(grid.at(n * COEFFICIENTS + k, z, row, column)); };
    return lerp(lerp(node(y.lower, x.lower), node(y.lower, x.upper), x.t),
                lerp(node(y.upper, x.lower), node(y.upper, x.upper), x.t), y.t);
  }
};
