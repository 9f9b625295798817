// The correlation on a GPU. A block makes DOWN by ACROSS of a tile's displacements, and goes through the channels
// in stages. A thread keeps the sums of one run of pixels, for one step down and every step across.
//
// Constants, beside those of the headers:
//   DOWN, ACROSS
//   PARTS                      how many threads share those sums, each with other channels, so that a small frame
//                              still fills the GPU
//   FIRST_ORDER, SECOND_ORDER  how the inputs lie in memory
#include "cost_volume/cuda_tiles.h"

constexpr int STAGE = GROUPS * DEPTH, SHARE = GROUPS / PARTS;
// The two rows of neighbouring lanes lie in different banks.
using Centre = Features<ROWS, WIDTH, Order::FIRST_ORDER, WIDTH % WARP ? WIDTH : WIDTH + WARP / 2>;
using Around = Features<ROWS + DOWN - 1, WIDTH + ACROSS - 1, Order::SECOND_ORDER>;

union alignas(Run) Shared {
  struct { Real centre[Centre::SIZE], around[Around::SIZE]; } stage;
  Results<DOWN * ACROSS, PARTS> results;
};

KERNEL(THREADS)(const ForwardTensors args, const Origin origin) {
  __shared__ Shared shared;
  u32 block = blockIdx.x, thread = threadIdx.x;
  const int left = take(block, ceil_div(SIDE, ACROSS)) * ACROSS, top = take(block, ceil_div(SIDE, DOWN)) * DOWN;
  const Tile tile(block, origin);
  const Lattice first(args.first, tile.phase, DILATION), second(args.second, tile.phase, DILATION);
  if (!first.has(tile.y, tile.x)) return;

  // Neighbouring lanes have two rows, and the lower takes one step less. So they read the same row of `second`,
  // which shared memory then delivers faster.
  const int lower = take(thread, 2), x = take(thread, WIDTH / RUN) * RUN, y = take(thread, ROWS / 2) * 2 + lower;
  const int dy = (take(thread, DOWN) + DOWN - lower) % DOWN, part = PARTS > 1 ? thread : 0;
  Centre centre(first, tile.y, tile.x);
  Around around(second, tile.y + top - RADIUS, tile.x + left - RADIUS);
  const auto fetch = [&](int c) { centre.fetch(first, c, 0, first.c - c), around.fetch(second, c, 0, first.c - c); };
  Real sums[ACROSS][RUN] = {};
  fetch(0);
  for (int c = 0; c < first.c; c += STAGE) {
    centre.put(shared.stage.centre), around.put(shared.stage.around);
    __syncthreads();
    if (c + STAGE < first.c) fetch(c + STAGE);
    UNROLL for (int i = 0; i < SHARE * DEPTH; ++i) {
      const int group = part * SHARE + i / DEPTH, plane = i % DEPTH;
      Window<RUN> features;
      Window<RUN + ACROSS - 1> others;
      features.read(shared.stage.centre + group * Centre::GROUP + plane * Centre::PLANE + y * Centre::PITCH + x);
      others.read(shared.stage.around + group * Around::GROUP + plane * Around::PLANE + (y + dy) * Around::PITCH + x);
      UNROLL for (int dx = 0; dx < ACROSS; ++dx)
        UNROLL for (int p = 0; p < RUN; ++p) sums[dx][p] += features[p] * others[p + dx];
    }
    __syncthreads();
  }

  UNROLL for (int dx = 0; dx < ACROSS; ++dx)
    UNROLL for (int p = 0; p < RUN; ++p) shared.results.at(part, dy * ACROSS + dx, y, x + p) = sums[dx][p];
  __syncthreads();
  shared.results.write(Lattice(args.out, tile.phase, DILATION), tile, Real(1) / first.c, [&](u32 plane) -> int {
    if (ACROSS == SIDE) return top * SIDE + plane;
    const int dx = left + plane % ACROSS;
    return dx < SIDE ? (top + plane / ACROSS) * SIDE + dx : SIDE * SIDE;
  });
}
