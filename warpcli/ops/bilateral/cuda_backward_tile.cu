// The slice's gradients on a GPU in one pass, for the usual coarse grid.
//
// A block takes 32 columns of the rows between two rows of nodes, and each lane keeps to one column, so
// its x weights never change. The warps then take turns at two jobs:
//   1. As a row: find the pixel's own gradients, and leave what the grid's needs in shared memory.
//   2. As a bin: go through those rows and add what falls in this bin to sums in registers. The bin is
//      fixed for the warp, so no register is indexed by data and there are no atomics.
// At the end the columns are summed, and each node of the tile gets one atomic.
//
// Constants, beside those of the headers: BINS, WARPS.
#include "bilateral/gradients.h"
#include "include/sums.h"

constexpr int WORDS = PADDED / 4, BINS_PER_WARP = (BINS + WARPS - 1) / WARPS;
constexpr int RECORD_WORDS = (INPUTS + OUTPUTS + 3) / 4;

struct alignas(16) Quad : Pack<float, 4> {};

union Shared {
  struct {
    Quad table[BINS][2][WORDS][WARP];  // the grid, blended in x; [2] is the row of nodes
    Quad records[WARPS][RECORD_WORDS][WARP];
    float depths[WARPS][WARP];
  };
  struct {
    float sums[BINS * 2 * COEFFICIENTS][WARP + 1];  // padded, since they are read across the lanes
    Cell columns[WARP];
    int cell_ends[WARP];  // the first column that lies in a later cell
  };
};

struct Args : BackwardArgs<Adder<float>::Sum> {
  i64 parts;  // blocks that share the rows of a cell
};

KERNEL(WARP * WARPS)(const Args args, const Origin origin) {
  extern __shared__ Shared memory[];
  Shared& shared = memory[0];
  const int width = args.image.w, height = args.image.h, node_rows = args.grid.h;
  const int lane = threadIdx.x, warp = threadIdx.y, x = blockIdx.x * WARP + lane, n = origin.block_z();
  const int node_row = origin.block_y() / u32(args.parts), part = origin.block_y() % u32(args.parts);
  const Axes axes(args);
  const int cell_top = axes.y.first_pixel(node_row, height), cell_bottom = axes.y.first_pixel(node_row + 1, height);
  const int part_rows = (cell_bottom - cell_top + u32(args.parts) - 1) / u32(args.parts);
  const int top = cell_top + part * part_rows, bottom = least(top + part_rows, cell_bottom);
  if (top >= bottom) return;

  const auto read = [&](int y) { return BackwardPixel::read(args, n, least(y, bottom - 1), least(x, width - 1)); };
  BackwardPixel next = read(top + warp);

  const Cell column = axes.x.cell_of_pixel(least(x, width - 1), width);
  const int rows[] = {node_row, least(node_row + 1, node_rows - 1)};
  const float row_step = float(axes.y.span) / height;
  const float top_t = float((2ll * top + 1) * axes.y.span - (2ll * node_row + axes.y.margin()) * height) / (2.f * height);
  const auto row_t = [&](int y) { return fmaxf(fmaf(y - top, row_step, top_t), 0); };

  if (NEED_PIXELS) {
    const Frame<const float, 1, int> grid(args.grid, i64(n) * COEFFICIENTS);
    for (int z = warp; z < BINS; z += WARPS)
      UNROLL for (int side = 0; side < 2; ++side)
        UNROLL for (int word = 0; word < WORDS; ++word) {
          Quad quad;
          UNROLL for (int j = 0; j < 4; ++j) {
            const float* line = grid.at(least(4 * word + j, COEFFICIENTS - 1) * BINS + z, rows[side], 0);
            quad[j] = lerp(load<float>(line + column.lower), load<float>(line + column.upper), column.t);
          }
          shared.table[z][side][word][lane] = quad;
        }
  }

  float sums[BINS_PER_WARP][2][COEFFICIENTS] = {};
  for (int first = top; first < bottom; first += WARPS) {
    const int y = first + warp;
    const bool inside = x < width && y < bottom;
    const BackwardPixel pixel = next;
    if (first + WARPS < bottom) next = read(y + WARPS);
    const Cell z = axes.z.cell(pixel.guide);
    __syncthreads();  // the table is filled, or the last records are used up

    if (NEED_GRID) {
      Quad record[RECORD_WORDS] = {};
      EACH(i, INPUTS + OUTPUTS)
        record[i / 4][i % 4] = i < INPUTS ? pixel.in[i % INPUTS] : pixel.grad[greatest(i - INPUTS, 0)];
      UNROLL for (int word = 0; word < RECORD_WORDS; ++word) shared.records[warp][word][lane] = record[word];
      shared.depths[warp][lane] = inside ? z.lower + z.t : -1;
    }
    if (NEED_PIXELS && inside) {
      float planes[2][PADDED];
      UNROLL for (int upper = 0; upper < 2; ++upper)
        UNROLL for (int word = 0; word < WORDS; ++word) {
          const auto& bin = shared.table[upper ? z.upper : z.lower];
          const Quad above = bin[0][word][lane], below = bin[1][word][lane];
          UNROLL for (int j = 0; j < 4; ++j) planes[upper][4 * word + j] = lerp(above[j], below[j], row_t(y));
        }
      pixel.store_gradients(args, n, y, x, z, [&](int k) { return Bins{planes[0][k], planes[1][k]}; });
    }
    if (!NEED_GRID) continue;
    __syncthreads();

    UNROLL for (int r = 0; r < WARPS; ++r)
      UNROLL for (int b = 0; b < BINS_PER_WARP; ++b) {
        const float weight = 1 - fabsf(shared.depths[r][lane] - (warp + b * WARPS));
        if (weight <= 0) continue;
        Quad record[RECORD_WORDS];
        UNROLL for (int word = 0; word < RECORD_WORDS; ++word) record[word] = shared.records[r][word][lane];
        const float below = weight * row_t(first + r), weights[] = {weight - below, below};
        UNROLL for (int side = 0; side < 2; ++side)
          EACH(o, OUTPUTS) {
            const float grad = weights[side] * record[(INPUTS + o) / 4][(INPUTS + o) % 4];
            EACH(i, COLUMNS) sums[b][side][o * COLUMNS + i] += i < INPUTS ? grad * record[i / 4][i % 4] : grad;
          }
      }
  }
  if (!NEED_GRID) return;

  __syncthreads();
  const int cell_end = WARP - __clz(__match_any_sync(WHOLE_WARP, column.lower));
  if (warp == 0) shared.columns[lane] = column, shared.cell_ends[lane] = cell_end;
  UNROLL for (int b = 0; b < BINS_PER_WARP; ++b)
    if (const int z = warp + b * WARPS; z < BINS)
      UNROLL for (int i = 0; i < 2 * COEFFICIENTS; ++i)
        shared.sums[z * 2 * COEFFICIENTS + i][lane] = sums[b][i / COEFFICIENTS][i % COEFFICIENTS];
  __syncthreads();

  const Adder<float> adder(args.scale, n);
  for (int i = warp * WARP + lane; i < BINS * 2 * COEFFICIENTS; i += WARP * WARPS) {
    const int k = i % COEFFICIENTS, side = i / COEFFICIENTS % 2, z = i / (2 * COEFFICIENTS);
    auto* line = args.d_grid.at(i64(n) * COEFFICIENTS + k, z, side ? rows[1] : rows[0], 0);
    for (int start = 0, end; start < WARP; start = end) {  // once for each cell that the columns cross
      const Cell cell = shared.columns[start];
      end = shared.cell_ends[start];
      float total = 0, right = 0;
      for (int c = start; c < end; ++c) total += shared.sums[i][c], right += shared.sums[i][c] * shared.columns[c].t;
      adder.add(line + cell.lower, total - right);
      adder.add(line + cell.upper, right);
    }
  }
}
