// The splat's gather on a GPU, in float32. A patch's pixels share the cells between them, so a thread walks
// two lists in each of ROWS + 1 rows. Most hold one pixel, and the loads for all those are in flight together.
#include "include/cuda_patch.h"
#include "splatting/shortcuts.h"

// A pixel in a list.
struct Arrival {
  int next;
  Vector vector;
  Real weight;
  Group values;
};

template <class Visit> INLINE void each_cell(Visit visit) {
  UNROLL for (int j = 0; j <= ROWS; ++j)
    UNROLL for (int i = 0; i < 2; ++i) visit(j, i);
}

KERNEL(THREADS)(const ForwardArgs args, const Origin origin) {
  const int width = args.out.w, height = args.out.h;
  const Patch patch = Patch::of_thread(origin, width);
  const int x = patch.x, top = patch.top;
  if (x >= width || top >= height) return;
  const Slab slab(origin.block_z(), args.out.c, LANES * GROUP);
  const int n = slab.n, first = slab.first + patch.lane * GROUP, size = group_size(first, args.out.c);
  const ImageFrame<const T> image(args.image, n, first);
  const Planes<const Real> weights(args.weight, n);
  const Planes<int, 1> lists(args.lists, n);

  int pixels[ROWS + 1][2];  // the next of each list
  each_cell([&](int j, int i) { pixels[j][i] = top + j <= height ? load<int>(lists.at(0, top + j, x + i)) : END; });

  const auto fetch = [&](int pixel) -> Arrival {
    return {load<int>(lists.at(1, 0, pixel)), load_flow<true>({args.flow, n}, 0, pixel),
            WEIGHTED ? load<Real>(weights.at(0, 0, pixel)) : 1, load_group(image, size, 0, pixel)};
  };
  Real sums[ROWS][GROUP] = {}, totals[ROWS] = {};
  const auto add = [&](int j, int i, const Arrival& arrival) {
    const Shares down(arrival.vector.v, top + j, height), across(arrival.vector.u, x + i, width);
    const Real mass = mass_of(arrival.weight);
    UNROLL for (int r = greatest(j - 1, 0); r <= least(j, ROWS - 1); ++r) {
      const Real weight = pixels[j][i] == END ? 0 : weigh(down[r == j] * across[i == 0], mass);
      totals[r] += weight;
      UNROLL for (int c = 0; c < GROUP; ++c) sums[r][c] = add_tap(sums[r][c], weight, widen(arrival.values[c]));
    }
    if (pixels[j][i] != END) pixels[j][i] = arrival.next;
  };
  const auto add_stretch = [&](int j, int i) {
    const Shortcut shortcut(args, n, flip(pixels[j][i]));
    UNROLL for (int r = greatest(j - 1, 0); r <= least(j, ROWS - 1); ++r) {
      if (NORMALISED) totals[r] += shortcut.sum(args.out.c, r == j, i == 0);
      UNROLL for (int c = 0; c < GROUP; ++c) sums[r][c] += shortcut.sum(first + least(c, size - 1), r == j, i == 0);
    }
    pixels[j][i] = shortcut.next();
  };

  // An empty list reads pixel 0 in vain, which costs less than a branch between the loads.
  Arrival arrivals[ROWS + 1][2];
  each_cell([&](int j, int i) { arrivals[j][i] = fetch(greatest(pixels[j][i], 0)); });
  each_cell([&](int j, int i) { add(j, i, arrivals[j][i]); });
  each_cell([&](int j, int i) { _Pragma("unroll 1") while (pixels[j][i] > END) add(j, i, fetch(pixels[j][i])); });
  int lowest = END;
  each_cell([&](int j, int i) { lowest = least(lowest, pixels[j][i]); });
  if (lowest < END) each_cell([&](int j, int i) { _Pragma("unroll 1") while (pixels[j][i] < END) add_stretch(j, i); });

  UNROLL for (int r = 0; r < ROWS; ++r) {
    if (top + r >= height) break;
    const Real scale = NORMALISED ? inverse_of(totals[r]) : 1;
    Pack<OUT, GROUP> group;
    UNROLL for (int c = 0; c < GROUP; ++c) group[c] = narrow<OUT>(scale != 0 ? sums[r][c] * scale : 0);
    store_group({args.out, n, first}, size, top + r, x, group);
    if (NORMALISED && first == 0) *Planes<Real, 1>(args.total, n).at(0, top + r, x) = totals[r];
  }
}
