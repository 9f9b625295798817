// The slice's gradients on a GPU in one pass, for the usual coarse grid.
//
// A tile is a warp wide. A band of its rows at a time is copied into shared memory, with a note of which rows of each
// column lie in each bin. The warps then take tasks of two kinds until none is left:
//   - A bin. Each lane adds up the pixels of its column that touch the bin, so the sums stay in registers. Then the
//     columns are summed, and each node gets one atomic.
//   - A run of rows, for the gradients of the image and the guide.
// One warp does all of a task, so the result does not depend on which.
//
// Constants, beside those of the headers:
//   BAND   the most rows in a band; a bit for each must fit a word
//   GROUP  how many output channels' sums a task has; with more channels, a bin is several tasks
//   LINES  how many sums a warp adds up across its columns at once
#include "bilateral/cuda_tile.h"
#include "bilateral/gradients.h"
#include "include/sums.h"

constexpr int WARPS = THREADS / WARP, GROUPS = (OUTPUTS + GROUP - 1) / GROUP;
constexpr int SUMS = 2 * GROUP * COLUMNS;  // for the nodes above, then for those below

struct Args : BackwardArgs<Adder<float>::Sum> {
  Tiling tiling;
  i64 band_rows;
};

// Aligned so that it moves in the widest words that it fills.
struct alignas(INPUTS % 4 == 3 ? 16 : INPUTS % 2 ? 8 : 4) Record { float in[INPUTS], depth; };

struct Row {
  Record records[WARP];
  float grad[OUTPUTS][WARP];
};

// A number for each column. The padding lets each lane read another line.
union Line {
  float columns[WARP];
  Quad quads[WARP / 4 + 1];
};

// How the block's shared memory is divided. cuda_plan.py adds up its size.
struct Shared {
  struct Fixed {
    Line lines[WARPS][LINES];
    int next_task;
  }* fixed;
  Row* rows;
  u32 (*members)[WARP];  // for each bin and column, a bit for each row whose lower bin it is
  Line* shares;          // for each node, its weight in each column
  Quad* table;

  INLINE Shared(Quad* memory, const Args& args, const Tile& tile)
      : fixed(reinterpret_cast<Fixed*>(memory)),
        rows(reinterpret_cast<Row*>(fixed + 1)),
        members(reinterpret_cast<u32(*)[WARP]>(rows + int(args.band_rows))),
        shares(reinterpret_cast<Line*>(members + int(args.grid.c))),
        table(reinterpret_cast<Quad*>(shares + tile.nodes)) {}
};

// Rows of the tile, from `top` on.
struct Band { int top, rows; };

// A thread's pixels of one band, on their way to shared memory. The last row is repeated to fill its run.
class Arrivals {
 public:
  INLINE Arrivals(const Args& args, const Tile& tile, Band band) : band(band) {
    EACH(turn, TURNS) {
      if (turn % 2 == 0 && !is_needed(turn * WARPS)) break;
      const int row = band.top + least<int>(turn * WARPS + threadIdx.y, band.rows - 1);
      pixels[turn] = ImageColumn(args.image, tile).read(row);
      grads[turn] = OutColumn(args.grad, tile).read(row);
      if (GUIDE_IS_GIVEN) given[turn] = GuideColumn(args.guide, tile).read(row)[0];
    }
  }

  INLINE void put(const Shared& shared, Axis axis, bool inside) const {
    const int lane = threadIdx.x;
    EACH(turn, TURNS) {
      const int r = turn * WARPS + threadIdx.y;
      if (!is_needed(r)) break;
      Record record;
      EACH(i, INPUTS) record.in[i] = to_unit(pixels[turn][i]);
      record.depth = axis.position(GUIDE_IS_GIVEN ? to_unit(given[turn]) : own_guide<float>(nullptr, record.in));
      shared.rows[r].records[lane] = record;
      EACH(o, OUTPUTS) shared.rows[r].grad[o][lane] = widen(grads[turn][o]);
      if (NEED_GRID && inside && r < band.rows) atomicOr(&shared.members[int(record.depth)][lane], 1u << r);
    }
  }

 private:
  static constexpr int TURNS = (BAND + WARPS - 1) / WARPS;
  INLINE bool is_needed(u32 r) const { return r / RUN * RUN < band.rows; }

  const Band band;
  Pack<T, INPUTS> pixels[TURNS] = {};
  Pack<T, OUTPUTS> grads[TURNS] = {};
  G given[TURNS] = {};
};

// For the run from `row` of the tile on, whose pixels `rows` holds.
INLINE void store_pixel_gradients(const Args& args, const Tile& tile, const Table<true>& table, const Row* rows,
                                  int row) {
  const int lane = threadIdx.x;
  Record records[RUN];
  EACH(p, RUN) records[p] = rows[p].records[lane];
  const Run depth = Run::of([&](int p) { return records[p].depth; });
  Run grad[OUTPUTS], d_in[INPUTS] = {}, d_depth = {};
  EACH(o, OUTPUTS) grad[o] = Run::of([&](int p) { return rows[p].grad[o][lane]; });

  table.each_bin(row, depth, [&](float z, const Run& weight, auto coefficient) {
    Run effect;  // of this bin's whole map on the loss
    EACH(i, COLUMNS) {
      Run pulled = grad[0] * coefficient(i);
      UNROLL for (int o = 1; o < OUTPUTS; ++o) pulled += grad[o] * coefficient(o * COLUMNS + i);
      if (i < INPUTS) d_in[i] += weight * pulled;
      const Run term = i < INPUTS ? pulled * Run::of([&](int p) { return records[p].in[i]; }) : pulled;
      if (i == 0) effect = term;
      else effect += term;
    }
    // What remains in the end is the effect of the pixel's upper bin, less that of its lower.
    EACH(p, RUN) {
      if (z - 1 <= depth[p]) d_depth[p] += effect[p];
      if (z <= depth[p]) d_depth[p] = -effect[p];
    }
  });

  const ImageColumn d_image(args.d_image, tile);
  const GuideColumn d_guides(args.d_guide, tile);
  EACH(p, RUN) {
    if (row + p >= tile.rows) break;
    const float d_guide = guide_gradient(Axes(args).z, depth[p], table.scale * d_depth[p]);
    if (NEED_GUIDE) d_guides.write(row + p, [&](int) { return narrow<G>(d_guide); });
    if (NEED_IMAGE) d_image.write(row + p, [&](int i) { return image_gradient(i, d_in[i][p], d_guide); });
  }
}

// The gradient of one bin, for the output channels from `first` on.
struct BinSums {
  int z, first;
  float sums[SUMS] = {};

  // Adds the pixels of this lane's column that `members` names.
  INLINE void add(const Tile& tile, Band band, const Row* rows, u32 members) {
    const int lane = threadIdx.x;
    const float top_t = tile.t(band.top);
    ROLLED while (members) {
      const int r = 31 - __clz(members);
      members ^= 1u << r;
      const Record record = rows[r].records[lane];
      const float weight = 1 - fabsf(record.depth - z), below = weight * (top_t + r * tile.row_step);
      EACH(side, 2) EACH(o, GROUP) {
        const int channel = OUTPUTS % GROUP ? least(first + o, OUTPUTS - 1) : first + o;
        const float grad = (side ? below : weight - below) * rows[r].grad[channel][lane];
        EACH(i, COLUMNS) sums[(side * GROUP + o) * COLUMNS + i] += i < INPUTS ? grad * record.in[i] : grad;
      }
    }
  }

  // Transposes the sums through shared memory, so that a lane has all columns of one, and shares it among the nodes.
  INLINE void flush(const Args& args, const Tile& tile, const Shared& shared) const {
    const int lane = threadIdx.x;
    Line* lines = shared.fixed->lines[threadIdx.y];
    const Adder<float> adder(args.scale, tile.n);
    const Frame<Adder<float>::Sum, 1, int> d_grid(args.d_grid, i64(tile.n) * COEFFICIENTS);
    UNROLL for (int start = 0; start < SUMS; start += LINES) {
      __syncwarp();
      EACH(i, least(LINES, SUMS - start)) lines[i].columns[lane] = sums[start + i];
      __syncwarp();
      const u32 sum = start + lane, k = first * COLUMNS + sum % (SUMS / 2);
      if (lane >= least(LINES, SUMS - start) || k >= COEFFICIENTS) continue;
      Quad columns[WARP / 4];
      EACH(q, WARP / 4) columns[q] = lines[lane].quads[q];
      auto* nodes = d_grid.at(k * int(args.grid.c) + z, sum < SUMS / 2 ? tile.above : tile.below, tile.first_node);
      ROLLED for (int node = 0; node < tile.nodes; ++node) {
        float halves[2] = {};  // two chains of sums, so that neither waits
        EACH(q, WARP / 4) {
          const Quad shares = shared.shares[node].quads[q];
          EACH(j, 4) halves[j % 2] += shares[j] * columns[q][j];
        }
        adder.add(nodes + node, halves[0] + halves[1]);
      }
    }
  }
};

KERNEL(THREADS)(const Args args, const Origin origin) {
  extern __shared__ Quad memory[];
  const Tile tile(args, origin);
  const Shared shared(memory, args, tile);
  const int lane = threadIdx.x, warp = threadIdx.y, bins = args.grid.c, band_rows = args.band_rows;
  const Table<true> table(shared.table, bins, tile);

  ROLLED for (int top = 0; top < tile.rows; top += band_rows) {
    const Band band{top, least(band_rows, tile.rows - top)};
    const Arrivals arrivals(args, tile, band);
    if (top > 0) {
      __syncthreads();  // the last band's tasks are done
    } else {
      if (NEED_PIXELS) table.fill(args.grid);
      ROLLED for (int i = warp; i < tile.nodes; i += WARPS) {
        const auto [lower, upper, t] = tile.column;
        const int node = tile.first_node + i;
        shared.shares[i].columns[lane] = (node == lower ? 1 - t : 0) + (node == upper ? t : 0);
      }
    }
    ROLLED for (int z = warp; z < bins; z += WARPS) shared.members[z][lane] = 0;
    if (warp == 0 && lane == 0) shared.fixed->next_task = WARPS;
    __syncthreads();
    arrivals.put(shared, Axes(args).z, tile.inside);
    __syncthreads();

    // The bins come first, since some of them take long.
    const int bin_tasks = NEED_GRID ? bins * GROUPS : 0, runs = NEED_PIXELS ? (band.rows + RUN - 1) / RUN : 0;
    ROLLED for (int task = warp; task < bin_tasks + runs;) {
      if (task < bin_tasks) {
        const int z = u32(task) / GROUPS, first = u32(task) % GROUPS * GROUP;
        const u32 members = shared.members[z][lane] | shared.members[greatest(z - 1, 0)][lane];
        if (__any_sync(WHOLE_WARP, members)) {
          BinSums sums{z, first};
          sums.add(tile, band, shared.rows, members);
          sums.flush(args, tile, shared);
        }
      } else if (tile.inside) {
        const int r = (task - bin_tasks) * RUN;
        store_pixel_gradients(args, tile, table, shared.rows + r, top + r);
      }
      if (lane == 0) task = atomicAdd(&shared.fixed->next_task, 1);
      task = __shfl_sync(WHOLE_WARP, task, 0);
    }
  }
}
