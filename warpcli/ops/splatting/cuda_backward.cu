// The splat's gradients on a GPU. The lanes of a patch go through all its channels, and then add up what they found.
#include "include/cuda_patch.h"
#include "splatting/gradients.h"

struct Args : BackwardArgs { Lead lead; };

INLINE void fetch_ahead(const Args& args, int n, Patch patch) {
  const LaterPatch later(args.lead, n, patch, args.image.h);
  if (later.z >= int(args.image.n)) return;
  const auto fetch = [&](const auto& image) { later.fetch_group(image, patch.lane * GROUP, args.image.c); };
  fetch(ImageFrame<const T>(args.grad, later.z));
  if (NEED_VALUES) fetch(ImageFrame<const T>(args.image, later.z));
  if (NEED_VALUES && NORMALISED) fetch(ImageFrame<const OUT>(args.out, later.z));
  later.fetch_flow({args.flow, later.z});
}

KERNEL(THREADS)(const Args args, const Origin origin) {
  const int width = args.image.w, height = args.image.h, channels = args.image.c, n = origin.block_z();
  const Patch patch = Patch::of_thread(origin, width);
  // Threads past the edge repeat its pixels, since the sums over the lanes need the whole block.
  const int x = least(patch.x, width - 1), top = patch.top;
  const auto row = [&](int r) { return least(top + r, height - 1); };
  const auto inside = [&](int r) { return patch.x < width && top + r < height; };
  const Planes<const Real> weight(args.weight, n);
  const Planes<const Real, 1> total(args.total, n);

  Vector vectors[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) vectors[r] = load_flow({args.flow, n}, row(r), x);
  if (inside(0)) fetch_ahead(args, n, patch);

  Footprint footprints[ROWS];
  Source<Real> sources[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) {
    const Footprint& at = footprints[r] = Footprint::of(x, row(r), vectors[r], width, height, Border::BORDER);
    const auto total_at = [&](int j, int i) { return load<Real>(total.at(0, at.y.index[j], at.x.index[i])); };
    const Real own_weight = WEIGHTED ? load_once<Real>(weight.at(0, row(r), x)) : 1;
    sources[r] = {at.x, at.y, mass_and_slope(own_weight, at.live), total_at};
  }

  _Pragma("unroll 1") for (int first = patch.lane * GROUP; first < channels; first += LANES * GROUP) {
    const int size = group_size(first, channels);
    Group gradients[ROWS];
    UNROLL for (int r = 0; r < ROWS; ++r) {
      // What a mode does not use is not loaded: the compiler drops it.
      const Group values = load_group(ImageFrame<const T>(args.image, n, first), size, row(r), x);
      const Taps<T> grads({args.grad, n, first}, size, footprints[r]);
      const Taps<OUT> outs({args.out, n, first}, size, footprints[r]);
      UNROLL for (int c = 0; c < GROUP; ++c)
        if (c < size)
          gradients[r][c] = narrow<T>(sources[r].add_channel(widen(values[c]), grads.widened(c), outs.widened(c)));
    }
    UNROLL for (int r = 0; r < ROWS; ++r)
      if (NEED_IMAGE && inside(r)) store_group({args.d_image, n, first}, size, top + r, x, gradients[r]);
  }

  if (!NEED_VALUES) return;
  Real sums[ROWS][3];
  UNROLL for (int r = 0; r < ROWS; ++r) {
    const auto rest = sources[r].rest(footprints[r].x, footprints[r].y);
    sums[r][0] = rest.u, sums[r][1] = rest.v, sums[r][2] = rest.weight;
  }
  sum_over_lanes(sums);
  UNROLL for (int r = 0; r < ROWS; ++r) {
    if (!inside(r) || patch.lane > 0) break;
    if (NEED_FLOW) store_flow({args.d_flow, n}, top + r, x, {sums[r][0], sums[r][1]});
    if (NEED_WEIGHT) *Planes<Real>(args.d_weight, n).at(0, top + r, x) = sums[r][2];
  }
}
