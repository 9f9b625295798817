// The warp's gradients on a GPU, for any tensors, adding each tap straight to global memory. That is
// the best way for many interleaved channels, where the lanes of a pixel fill whole cache lines.
//
// The atomics are the cost. A thread walks down ROWS pixels, and where one's upper taps are the lower
// taps of the one before, as they mostly are, the two share an atomic.
#include "warp/cuda_backward.h"

// Terms for one pixel of the image's gradient.
struct Deposit {
  int y = -1, x;  // no row: nothing to add
  Gradients terms;

  INLINE void absorb(Deposit& other) {
    if (y < 0 || other.y != y || other.x != x) return;
    UNROLL for (int c = 0; c < GROUP; ++c) terms[c] += other.terms[c];
    other.y = -1;
  }

  INLINE void add_to(const ImageFrame<Sum>& d_image, int first, int channels, const Adder<Real>& adder) const {
    if (y < 0) return;
    Pack<Sum, GROUP> sums;
    UNROLL for (int c = 0; c < GROUP; ++c) sums[c] = adder.term(terms[c]);
    if (PACKED) return add_together(d_image.at(first, y, x), sums);
    UNROLL for (int c = 0; c < GROUP; ++c)
      if (c < channels) atomicAdd(d_image.at(first + c, y, x), sums[c]);
  }
};

KERNEL(THREADS)(const BackwardArgs<Sum> args, const Origin origin) {
  const int width = args.image.w, height = args.image.h, n = origin.block_z();
  const Patch patch = Patch::of_thread(origin, width);
  const int x = patch.x, top = patch.top, lane = patch.lane;
  const ImageFrame<Sum> d_image(args.d_image, n);
  const Adder<Real> adder(args.scale, n);

  Vector vectors[ROWS], d_flow[ROWS] = {};
  UNROLL for (int r = 0; r < ROWS; ++r)
    vectors[r] = load_flow({args.flow, n}, least(top + r, height - 1), least(x, width - 1));

  // An atomic that misses L2 holds up those behind it. This block, or a neighbour, will add to these lines.
  if (NEED_IMAGE && PACKED && x < width && lane % 2 == 0 && lane * GROUP < args.image.c)
    UNROLL for (int r = 0; r < ROWS; ++r) prefetch(d_image.at(lane * GROUP, least(top + r, height - 1), x));

  for (int first = lane * GROUP; x < width && first < args.image.c; first += LANES * GROUP) {
    const int channels = group_size(first, args.image.c);
    Deposit held[TAPS];
    UNROLL for (int r = 0; r < ROWS; ++r) {
      if (top + r >= height) break;
      const Footprint at = Footprint::of(x, top + r, vectors[r], width, height, Border::BORDER);
      const Gradients gradients = load_gradients(args, n, first, channels, top + r, x);
      if (NEED_FLOW) add_flow_gradient(d_flow[r], {args.image, n, first}, channels, at, gradients);
      UNROLL for (int j = 0; NEED_IMAGE && j < TAPS; ++j)
        UNROLL for (int i = 0; i < TAPS; ++i) {
          Deposit next{at.weight(j, i) != 0 ? at.y.index[j] : -1, at.x.index[i]};
          UNROLL for (int c = 0; c < GROUP; ++c) next.terms[c] = at.weight(j, i) * gradients[c];
          if (j == 0) next.absorb(held[i]);
          held[i].add_to(d_image, first, channels, adder);
          held[i] = next;
        }
    }
    UNROLL for (int i = 0; i < TAPS; ++i) held[i].add_to(d_image, first, channels, adder);
  }

  if (!NEED_FLOW) return;
  sum_over_lanes(reinterpret_cast<Real(&)[ROWS][2]>(d_flow));
  UNROLL for (int r = 0; r < ROWS; ++r)
    if (x < width && top + r < height && lane == 0) store_flow({args.d_flow, n}, top + r, x, d_flow[r]);
}
