// The splat's gather on a GPU, in float32. A patch's pixels share the cells between them, so a thread walks
// (ROWS + 1) x (COLUMNS + 1) lists. Most hold one pixel, and the loads for all those are in flight together.
#include "include/cuda_patch.h"
#include "splatting/lists.h"

// A pixel in a list.
struct Arrival {
  int next;
  Vector vector;
  Real weight;
  Group values;
};

struct Args : ForwardArgs { Lead lead; };

KERNEL(THREADS)(const Args args, const Origin origin) {
  const int width = args.out.w, height = args.out.h, channels = args.out.c;
  const Patch patch(origin, width);
  const int x = patch.x, top = patch.top;
  if (x >= width || top >= height) return;
  const Slab slab(origin.block_z(), channels, GROUP * LANES);
  const int first = slab.first + patch.lane * GROUP, size = group_size(first, channels);
  const ImageFrame<const T> image(args.image, slab.n, first);
  const FlowFrame<const Real> flow(args.flow, slab.n);
  const Frame<const Real, 0, INDEX> weights(args.weight, slab.n);
  const Frame<int, 1, INDEX> lists(args.lists, slab.n);
  const auto each_cell = [](auto visit) {
    UNROLL for (int j = 0; j <= ROWS; ++j)
      UNROLL for (int i = 0; i <= COLUMNS; ++i) visit(j, i);
  };

  int pixels[ROWS + 1][COLUMNS + 1];
  each_cell([&](int j, int i) {
    pixels[j][i] = top + j <= height && x + i <= width ? load<int>(lists.at(0, top + j, x + i)) : END;
  });

#if AHEAD
  const auto later = args.lead.after(origin.block_z(), top, height);
  if (const Slab next(later.z, channels, GROUP * LANES); next.n < int(args.image.n)) {
    const int first = next.first + patch.lane * GROUP;
    if (AHEAD & 1) prefetch_patch<GROUP, (STEP > 1)>(ImageFrame<const T>(args.image, next.n), first, least(channels - first, GROUP),
                                      later.top, x, height);
    if (AHEAD & 2) if (next.first == 0) {
      prefetch_patch<2, PAIRED_FLOW, LANES>(FlowFrame<const Real>(args.flow, next.n), 0, 2, later.top, x, height);
      if (WEIGHTED) prefetch_patch<1, false, LANES>(Frame<const Real, 0, INDEX>(args.weight, next.n), 0, 1, later.top, x, height);
      prefetch_patch<2, false, LANES>(Frame<int, 1, INDEX>(args.lists, next.n), 0, 2, later.top, x, height);
    }
  }
#endif

  const auto fetch = [&](int pixel) -> Arrival {
    return {load<int>(lists.at(1, 0, pixel)), load_flow<true>(flow, 0, pixel),
            WEIGHTED ? load<Real>(weights.at(0, 0, pixel)) : 1, load_group(image, 0, size, 0, pixel)};
  };
  Real sums[ROWS][COLUMNS][GROUP] = {}, totals[ROWS][COLUMNS] = {};
  const auto add = [&](int j, int i, const Arrival& arrival) {
    const Shares down(arrival.vector.v, top + j, height), across(arrival.vector.u, x + i, width);
    const Real mass = WEIGHTED ? mass_of(arrival.weight) : 1;
    UNROLL for (int row = greatest(j - 1, 0); row <= least(j, ROWS - 1); ++row)
      UNROLL for (int column = greatest(i - 1, 0); column <= least(i, COLUMNS - 1); ++column) {
        const Real weight = pixels[j][i] == END ? 0 : weigh(down[row == j] * across[column == i], mass);
        totals[row][column] += weight;
        UNROLL for (int c = 0; c < GROUP; ++c)
          sums[row][column][c] = add_tap(sums[row][column][c], weight, widen(arrival.values[c]));
      }
    if (pixels[j][i] != END) pixels[j][i] = arrival.next;
  };

  // An empty list reads the first pixel in vain, which costs less than a branch between the loads.
  bool more;
  _Pragma("unroll 1") do {
  Arrival arrivals[ROWS + 1][COLUMNS + 1];
  each_cell([&](int j, int i) { arrivals[j][i] = fetch(greatest(pixels[j][i], 0)); });
  each_cell([&](int j, int i) { add(j, i, arrivals[j][i]); });
  more = false;
  each_cell([&](int j, int i) { more |= pixels[j][i] != END; });
  } while (SHORTCUT && more);
  if (!SHORTCUT) each_cell([&](int j, int i) {
    _Pragma("unroll 1") while (pixels[j][i] != END) add(j, i, fetch(pixels[j][i]));
  });

  UNROLL for (int row = 0; row < ROWS; ++row)
    UNROLL for (int column = 0; column < COLUMNS; ++column) {
      if (top + row >= height || x + column >= width) continue;
      const Real scale = NORMALISED ? inverse_of(totals[row][column]) : 1;
      Group group;
      UNROLL for (int c = 0; c < GROUP; ++c) group[c] = narrow<T>(scale != 0 ? sums[row][column][c] * scale : 0);
      store_group({args.out, slab.n, first}, 0, size, top + row, x + column, group);
      if (NORMALISED && first == 0)
        *Frame<Real, 1, INDEX>(args.total, slab.n).at(0, top + row, x + column) = totals[row][column];
    }
}
