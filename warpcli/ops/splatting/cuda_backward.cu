// The splat's gradients on a GPU. The lanes of a patch go through all its channels, and then add up what they found.
#include "include/cuda_patch.h"
#include "splatting/gradients.h"

struct Args : BackwardArgs { Lead lead; };

KERNEL(THREADS)(const Args args, const Origin origin) {
  const int width = args.image.w, height = args.image.h, channels = args.image.c, n = origin.block_z();
  const Patch patch(origin, width);
  // Threads past the edge repeat its pixels, since the sums over the lanes need whole warps.
  const int x = least(patch.x, width - 1), top = patch.top;
  const auto row = [&](int r) { return least(top + r, height - 1); };
  const auto inside = [&](int r) { return patch.x < width && top + r < height; };
  const Frame<const Real, 0, INDEX> weight(args.weight, n);
  const Frame<const Real, 1, INDEX> total(args.total, n);

  Vector vectors[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) vectors[r] = load_flow({args.flow, n}, row(r), x);

  const auto prefetch_channels = [&](int n, int first, int top) {
    const auto fetch = [&](const Tensor<const T>& tensor) {
      prefetch_patch<GROUP, PACKED>(ImageFrame<const T>(tensor, n), first, least(channels - first, GROUP), top, x, height);
    };
    if (first >= channels) return;
    fetch(args.grad);
    if (NEED_VALUES) fetch(args.image);
    if (NEED_VALUES && NORMALISED) fetch(args.out);
  };
#if AHEAD
  if (const auto later = args.lead.after(n, top, height); later.z < int(args.image.n)) {
    if (AHEAD & 1) prefetch_channels(later.z, patch.lane * GROUP, later.top);
    if (AHEAD & 2) prefetch_patch<2, PAIRED_FLOW, LANES>(FlowFrame<const Real>(args.flow, later.z), 0, 2, later.top, x, height);
  }
#endif

  with_footprints(x, top, vectors, width, height, [&](const Footprint (&footprints)[ROWS]) {
    Source sources[ROWS];
    UNROLL for (int r = 0; r < ROWS; ++r) {
      const Footprint& at = footprints[r];
      sources[r] = Source(at, WEIGHTED ? load_once<Real>(weight.at(0, row(r), x)) : 1,
                          [&](int j, int i) { return load<Real>(total.at(0, at.y.index[j], at.x.index[i])); });
    }

    _Pragma("unroll 1") for (int first = patch.lane * GROUP; first < channels; first += LANES * GROUP) {
      const int size = group_size(first, channels);
      if (AHEAD & 4) prefetch_channels(n, first + LANES * GROUP, top);
      Group gradients[ROWS];
      UNROLL for (int r = 0; r < ROWS; ++r) {
        const Group values = load_group(ImageFrame<const T>(args.image, n, first), 0, size, row(r), x);
        const Taps grads({args.grad, n, first}, size, footprints[r]), outs({args.out, n, first}, size, footprints[r]);
        UNROLL for (int c = 0; c < GROUP; ++c)
          if (c < size) gradients[r][c] = sources[r].add_channel(values[c], grads.of(c), outs.of(c));
      }
      UNROLL for (int r = 0; r < ROWS; ++r)
        if (NEED_IMAGE && inside(r)) store_group({args.d_image, n, first}, 0, size, top + r, x, gradients[r]);
    }

    UNROLL for (int r = 0; NEED_VALUES && r < ROWS; ++r) {
      const Source::Rest own = sources[r].rest(footprints[r]);
      const Vector d_flow{sum_over_lanes(own.flow.u), sum_over_lanes(own.flow.v)};
      const Real d_weight = NEED_WEIGHT ? sum_over_lanes(own.weight) : 0;
      if (!inside(r) || patch.lane > 0) continue;
      if (NEED_FLOW) store_flow({args.d_flow, n}, top + r, x, d_flow);
      if (NEED_WEIGHT) *Frame<Real, 0, INDEX>(args.d_weight, n).at(0, top + r, x) = d_weight;
    }
  });
}
