// The warp's gradients on a GPU, for planes or a few interleaved channels, where an atomic for each tap
// would be the whole cost.
//
// Flow is mostly smooth, so a tile of pixels scatters into a window not much larger than itself. The
// block sums that window in shared memory and then adds it to the gradient in wide, coalesced atomics.
// The window follows the flow at the tile's centre; a tap that misses it goes straight to global memory.
//
// Constants, beside those of the headers:
//   RUN  neighbouring sums that are added together: 4 where the rows are aligned, else 1
#include "warp/cuda_backward.h"

constexpr int TILE_HEIGHT = THREADS / BAND * ROWS;
constexpr int MARGIN = 2;  // pixels of the window on each side of the tile; more do not pay, even for a rough flow
constexpr int WINDOW_WIDTH = BAND + 2 * MARGIN + 4, WINDOW_HEIGHT = TILE_HEIGHT + 2 * MARGIN;
constexpr int WINDOW_PIXELS = WINDOW_HEIGHT * WINDOW_WIDTH, SLOTS = GROUP == 3 ? 4 : GROUP;

// One pixel of the window.
struct alignas(SLOTS * sizeof(Sum) < 16 ? SLOTS * sizeof(Sum) : 16) Cell : Pack<Sum, SLOTS> {};

#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
constexpr int WIDEST_SWAP = 16;
#else
constexpr int WIDEST_SWAP = 8;
#endif

INLINE bool operator==(ulonglong2 a, ulonglong2 b) { return a.x == b.x && a.y == b.y; }

// In shared memory, an atomic addition of floats is a loop around a compare-and-swap. So all of a
// pixel's channels share one loop, where the card can swap that many bytes.
template <class C> INLINE void add_to_cell(C* cell, const C& terms) {
  if constexpr (!FIXED_POINT && GROUP > 1 && sizeof(C) <= WIDEST_SWAP) {
    using Bits = Either<sizeof(C) == 8, u64, ulonglong2>;
    Bits* const address = reinterpret_cast<Bits*>(cell);
    Bits seen = *address;
    const auto attempt = [&] {
      const Bits expected = seen;
      C sums = bit_cast<C>(expected);
      UNROLL for (int c = 0; c < GROUP; ++c) sums[c] += terms[c];
      seen = atomicCAS(address, expected, bit_cast<Bits>(sums));
      return seen == expected;
    };
    // The first attempt mostly succeeds. Inside the loop it would cost the warp its turn, and the kernel a tenth.
    if (!attempt())
      while (!attempt()) {}
  } else {
    UNROLL for (int c = 0; c < GROUP; ++c) atomicAdd(&(*cell)[c], terms[c]);
  }
}

struct Args : BackwardArgs<Sum> { Lead lead; };

KERNEL(THREADS)(const Args args, const Origin origin) {
  __shared__ Cell window[WINDOW_PIXELS];

  const int width = args.image.w, height = args.image.h, n = origin.block_z();
  const int tile_x = blockIdx.x * BAND, tile_y = origin.block_y() * TILE_HEIGHT;
  const Patch patch = Patch::of_thread(origin, width);
  const int x = patch.x, top = patch.top;
  const auto inside = [&](int r) { return x < width && top + r < height; };
  const ImageFrame<Sum> d_image(args.d_image, n);
  const FlowFrame<const Real> flow(args.flow, n);
  const Adder<Real> adder(args.scale, n);

  const Vector centre =
      load_flow(flow, least(tile_y + TILE_HEIGHT / 2, height - 1), least(tile_x + BAND / 2, width - 1));
  const int window_x = (tile_x - MARGIN + (is_known(centre.u) ? floor_to_int(centre.u) : 0)) & ~3;
  const int window_y = tile_y - MARGIN + (is_known(centre.v) ? floor_to_int(centre.v) : 0);

  Vector vectors[ROWS], d_flow[ROWS] = {};
  UNROLL for (int r = 0; r < ROWS; ++r) vectors[r] = load_flow(flow, least(top + r, height - 1), least(x, width - 1));

  if (const LaterPatch later(args.lead, n, patch, height); inside(0) && later.z < int(args.image.n)) {
    later.fetch_flow({args.flow, later.z});
    later.fetch_group(Planes<const T>(args.grad, later.z), 0, GROUP);
    later.fetch_group(ImageFrame<Sum>(args.d_image, later.z), 0, GROUP);
    if (NEED_FLOW) later.fetch_group(ImageFrame<const T>(args.image, later.z), 0, GROUP);
  }

  for (int first = 0; first < (STEP > 1 ? GROUP : args.image.c); first += GROUP) {
    const int channels = group_size(first, args.image.c);
    Gradients gradients[ROWS];
    UNROLL for (int r = 0; r < ROWS; ++r)
      gradients[r] = load_gradients(args, n, first, channels, least(top + r, height - 1), least(x, width - 1));
    if (first) __syncthreads();  // the group before has been flushed
    for (int i = threadIdx.x; i < WINDOW_PIXELS; i += THREADS) window[i] = {};

    const auto footprint = [&](int r) { return Footprint::of(x, top + r, vectors[r], width, height, Border::BORDER); };
    if (NEED_FLOW)
      UNROLL for (int r = 0; r < ROWS; ++r)
        add_flow_gradient(d_flow[r], {args.image, n, first}, channels, footprint(r), gradients[r]);
    __syncthreads();

    UNROLL for (int r = 0; r < ROWS; ++r) {
      const Footprint at = footprint(r);
      UNROLL for (int j = 0; j < TAPS; ++j)
        UNROLL for (int i = 0; i < TAPS; ++i) {
          const Real weight = at.weight(j, i);
          __syncwarp();  // or lanes that retried would run the later taps on their own
          if (!inside(r) || weight == 0) continue;
          const int column = at.x.index[i] - window_x, row = at.y.index[j] - window_y;
          if (within(column, WINDOW_WIDTH) && within(row, WINDOW_HEIGHT)) {
            Cell terms{};
            UNROLL for (int c = 0; c < GROUP; ++c) terms[c] = adder.term(weight * gradients[r][c]);
            add_to_cell(window + row * WINDOW_WIDTH + column, terms);
          } else {
            UNROLL for (int c = 0; c < GROUP; ++c)
              if (c < channels)
                adder.add(d_image.at(first + c, at.y.index[j], at.x.index[i]), weight * gradients[r][c]);
          }
        }
    }
    __syncthreads();

    // No tap lies outside the image, so a run that is not all zero lies inside it.
    const auto flush = [&](Sum* address, const Pack<Sum, RUN>& run) {
      bool touched = false;
      UNROLL for (int k = 0; k < RUN; ++k) touched |= run[k] != 0;
      if (touched) add_together(address, run);
    };
    constexpr int ROW_RUNS = WINDOW_WIDTH * STEP / RUN;
    for (u32 i = threadIdx.x; i < WINDOW_HEIGHT * ROW_RUNS; i += THREADS) {
      const u32 row = i / ROW_RUNS, start = i % ROW_RUNS * RUN;
      Pack<Sum, RUN> runs[STEP > 1 ? 1 : GROUP];
      UNROLL for (u32 k = 0; k < RUN; ++k) {
        if constexpr (STEP > 1) {
          runs[0][k] = window[(i * RUN + k) / STEP][(i * RUN + k) % STEP];
        } else {
          const Cell cell = window[i * RUN + k];
          UNROLL for (int c = 0; c < GROUP; ++c) runs[c][k] = cell[c];
        }
      }
      UNROLL for (int c = 0; c < (STEP > 1 ? 1 : GROUP); ++c)
        if (c < channels) flush(d_image.at(first + c, window_y + int(row), window_x) + start, runs[c]);
    }
  }

  UNROLL for (int r = 0; r < ROWS; ++r)
    if (NEED_FLOW && inside(r)) store_flow({args.d_flow, n}, top + r, x, d_flow[r]);
}
