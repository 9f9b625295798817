// The correlation's gradients on a GPU. A block makes a tile of one gradient, for GROUPS * DEPTH channels. Each stage
// brings one row of the other input, with its weights for every row of the tile. A thread keeps the sums of DEPTH
// channels for a run of pixels in each of those rows, so a feature serves all of its rows and a weight all of its
// channels.
//
// Constants, beside those of the headers: OTHER_ORDER, GRAD_INTERLEAVED.
#include "cost_volume/cuda_tiles.h"

struct Args : BackwardTensors {
  i64 mirrored;  // of the first gradient that this launch makes
  i64 both;      // whether it makes the second too, from what the first has just brought into L2
  i64 slabs;     // how many blocks share a tile's channels
};

using Others = Features<1, WIDTH + SIDE - 1, Order::OTHER_ORDER>;

// Brings the weights that one row of the other input has in the tile, as `Features` brings that row.
class Weights {
  static constexpr int COUNT = SIDE * WIDTH, TURNS = ceil_div(COUNT, THREADS);

  const Lattice<const T> grad;
  const int top;
  const bool mirrored;
  struct { Index from; int to; bool inside; } routes[TURNS];
  T values[TURNS][ROWS] = {};  // those outside stay zero

 public:
  static constexpr int PITCH = WIDTH + RUN, PLANE = SIDE * PITCH, SIZE = ROWS * PLANE;

  INLINE Weights(const Lattice<const T>& grad, const Tile& tile, bool mirrored)
      : grad(grad), top(tile.y), mirrored(mirrored) {
    share_out<COUNT>([&](int turn, u32 number) {
      const auto [dx, place] = Spot<SIDE, WIDTH, GRAD_INTERLEAVED>(number);
      // One pixel of `grad` holds the mirrored weights of a diagonal, so that is the way to go through them.
      const int x = mirrored && GRAD_INTERLEAVED ? u32(place + SIDE * WIDTH - dx) % WIDTH : place;
      const int column = tile.x + x + (mirrored ? dx - RADIUS : 0);
      routes[turn] = {grad.offset(mirrored ? SIDE - 1 - dx : dx, 0, column), dx * PITCH + x, within(column, grad.w)};
    });
  }

  // Whether the other input's `row` is in the window of the tile's row `y`.
  INLINE bool reaches(int row, int y) const { return within(row - top - y + RADIUS, SIDE) && top + y < grad.h; }

  INLINE void fetch(int row) {
    UNROLL for (int y = 0; y < ROWS; ++y) {
      if (!reaches(row, y)) continue;
      const int dy = mirrored ? top + y - row : row - top - y;
      const T* from = moved(grad.data, grad.offset((dy + RADIUS) * SIDE, mirrored ? row : top + y, 0));
      share_out<COUNT>([&](int turn, u32) {
        if (routes[turn].inside) values[turn][y] = load<T>(moved(from, routes[turn].from));
      });
    }
  }

  INLINE void put(Real* box, int row) const {
    UNROLL for (int y = 0; y < ROWS; ++y)
      if (reaches(row, y))
        share_out<COUNT>([&](int turn, u32) { box[routes[turn].to + y * PLANE] = widen(values[turn][y]); });
  }
};

union alignas(Run) Shared {
  struct { Real others[Others::SIZE], weights[Weights::SIZE]; } stage;
  Results<GROUPS * DEPTH> results;
};

// So many steps across are taken at a time, to bound the registers of the windows. The last lot may have one more.
constexpr int STEPS = 2 * RUN;

KERNEL(THREADS)(const Args args, const Origin origin) {
  __shared__ Shared shared;
  u32 block = blockIdx.x, thread = threadIdx.x;
  const int slab = take(block, args.slabs) * GROUPS * DEPTH;
  const bool mirrored = args.both ? take(block, 2) : args.mirrored;
  const Tile tile(block, origin);
  const Lattice other(mirrored ? args.first : args.second, tile.phase, DILATION);
  if (!other.has(tile.y, tile.x)) return;

  // Neighbouring lanes read the same weights, which shared memory then delivers faster.
  const int group = take(thread, GROUPS), x = thread * RUN;
  Others others(other, 0, tile.x - RADIUS);
  Weights weights(Lattice(args.grad, tile.phase, DILATION), tile, mirrored);
  const auto fetch = [&](int row) {
    others.fetch(other, slab, row, within(row, other.h) ? other.c - slab : 0), weights.fetch(row);
  };
  // The rows outside have no part in d_second. In d_first they are zeros, which an infinite weight turns to NaN.
  int begin = tile.y - RADIUS, end = least(tile.y + ROWS, other.h) + RADIUS;
  if (mirrored) begin = greatest(begin, 0), end = least(end, other.h);
  Real sums[ROWS][DEPTH][RUN] = {};
  fetch(begin);
  for (int row = begin; row < end; ++row) {
    others.put(shared.stage.others), weights.put(shared.stage.weights, row);
    __syncthreads();
    if (row + 1 < end) fetch(row + 1);
    UNROLL for (int left = 0; left < greatest(SIDE - 1, 1); left += STEPS) {
      const int steps = SIDE - left <= STEPS + 1 ? SIDE - left : STEPS;
      Window<RUN + STEPS> features[DEPTH];
      UNROLL for (int c = 0; c < DEPTH; ++c)
        features[c].read(shared.stage.others + group * Others::GROUP + c * Others::PLANE + x + left);
      UNROLL for (int y = 0; y < ROWS; ++y) {
        if (ROWS > 1 && !weights.reaches(row, y)) continue;
        UNROLL for (int dx = 0; dx <= STEPS; ++dx) {
          if (dx >= steps) continue;
          Window<RUN> weight;
          weight.read(shared.stage.weights + y * Weights::PLANE + (left + dx) * Weights::PITCH + x);
          UNROLL for (int c = 0; c < DEPTH; ++c)
            UNROLL for (int p = 0; p < RUN; ++p) sums[y][c][p] += weight[p] * features[c][p + dx];
        }
      }
    }
    __syncthreads();
  }

  UNROLL for (int y = 0; y < ROWS; ++y)
    UNROLL for (int c = 0; c < DEPTH; ++c)
      UNROLL for (int p = 0; p < RUN; ++p) shared.results.at(0, group * DEPTH + c, y, x + p) = sums[y][c][p];
  __syncthreads();
  const Lattice out(mirrored ? args.d_second : args.d_first, tile.phase, DILATION);
  shared.results.write(out, tile, Real(1) / out.c, [&](int plane) { return slab + plane; });
}
