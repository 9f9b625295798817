// What the tuned GPU kernels share. A block takes a tile that lies between two rows of nodes, and copies the few
// nodes around it into shared memory. A thread keeps to one column, so any width and any strides suit it.
//
// A thread works on a run of pixels, one above the other. They share their place in x, and their guides seldom
// touch more than three bins, so each bin is read and blended in x once for them all. Reading eight nodes for every
// pixel would take several times the bandwidth that shared memory has.
//
// Constants, beside those of the headers:
//   WIDTH, THREADS     a tile's columns, and a block's threads
//   RUN                the pixels in a run
//   IN_PACK, OUT_PACK  how many of a pixel's channels make an aligned word, or 0 if they do not lie side by side
#pragma once
#include "bilateral/slicing.h"
#include "include/cuda.h"

#define ROLLED _Pragma("unroll 1")

struct alignas(16) Quad : Pack<float, 4> {};

// One number for each pixel of a run.
struct Run : Pack<float, RUN> {
  template <class Make> static INLINE Run of(Make make) {
    Run run;
    EACH(p, RUN) run[p] = make(p);
    return run;
  }

  INLINE Run operator*(const Run& other) const { return of([&](int p) { return items[p] * other[p]; }); }
  INLINE void operator+=(const Run& other) { EACH(p, RUN) items[p] += other[p]; }
};

// The rows between two rows of nodes are cut into `parts` tiles of at most `rows`.
struct Tiling { i64 parts, rows; };

struct Tile {
  int n, top, rows;       // `rows` is 0 or less where a short cell has nothing left for this part
  int above, below;       // the rows of nodes
  int first_node, nodes;  // the columns of nodes
  float top_t, row_step;
  // This thread's column. Past the image's edge it is the last one again, and is not `inside`.
  int x;
  bool inside;
  Cell column;

  template <class Args> INLINE Tile(const Args& args, Origin origin) : n(origin.block_z()) {
    const Axes axes(args);
    const int width = args.image.w, height = args.image.h, left = blockIdx.x * WIDTH;
    const u32 parts = args.tiling.parts, most_rows = args.tiling.rows;
    const int node = origin.block_y() / parts - axes.y.margin();  // -1 for the rows above the first node
    top = axes.y.first_pixel(node, height) + origin.block_y() % parts * most_rows;
    rows = least<int>(axes.y.first_pixel(node + 1, height) - top, most_rows);
    above = greatest(node, 0), below = least(node + 1, axes.y.nodes - 1);
    const float per_pixel = __fdividef(1, height);
    top_t = axes.y.past(node, top, height) * 0.5f * per_pixel, row_step = axes.y.span * per_pixel;

    inside = left + threadIdx.x < width;
    x = least<int>(left + threadIdx.x, width - 1);
    column = axes.x.cell_of_pixel(x, width);
    first_node = axes.x.cell_of_pixel(left, width).lower;
    nodes = axes.x.cell_of_pixel(least(left + WIDTH, width) - 1, width).upper - first_node + 1;
  }

  // How far a row of the tile is from the nodes above it to those below.
  INLINE float t(float row) const { return fmaf(row, row_step, top_t); }
};

// A thread's column of the tile, in one tensor. Rows count from the tile's top.
template <class E, int CHANNELS, int PACK> class Column {
 public:
  template <class Data> INLINE Column(const Tensor<Data>& tensor, const Tile& tile)
      : top(tensor.at(tile.n, 0, tile.top, tile.x)),
        stride_c(PACK ? 1 : tensor.stride_c),
        row_bytes(tensor.stride_y * sizeof(E)) {}

  INLINE Pack<E, CHANNELS> read(int row) const {
    Pack<E, CHANNELS> pixel;
    EACH(word, CHANNELS / TOGETHER) {
      const Packed packed = load<Packed>(at(word * TOGETHER, row));
      EACH(j, TOGETHER) pixel[word * TOGETHER + j] = packed[j];
    }
    return pixel;
  }

  // `value(c)` gives each channel.
  template <class Value> INLINE void write(int row, Value value) const {
    EACH(word, CHANNELS / TOGETHER) {
      Packed packed;
      EACH(j, TOGETHER) packed[j] = value(word * TOGETHER + j);
      store(at(word * TOGETHER, row), packed);
    }
  }

  // Brings RUN pixels of a row into L2.
  INLINE void touch(int row) const { EACH(c, CHANNELS) prefetch(at(PACK ? c * RUN : c, row)); }

 private:
  static constexpr int TOGETHER = PACK ? PACK : 1;
  using Packed = Pack<E, TOGETHER>;

  // In plain C++ this multiplies in 64 bits, which takes several times the instructions.
  INLINE E* at(int c, int row) const {
    E* address;
    asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(address) : "r"(row), "r"(row_bytes), "l"(top));
    __builtin_assume(__isGlobal(address));
    return address + c * stride_c;
  }

  const E* const top;
  const i64 stride_c;
  const int row_bytes;
};

using ImageColumn = Column<T, INPUTS, IN_PACK>;
using GuideColumn = Column<G, 1, 0>;
using OutColumn = Column<T, OUTPUTS, OUT_PACK>;

// The nodes around a tile, as [node][bin][word][2]: four coefficients of the node above, then their rise to the one
// below. They lie in the order in which they are used, so that few are held at once; the gradients' is TRANSPOSED.
template <bool TRANSPOSED> class Table {
 public:
  // A blend in x is `scale * (near + ratio * far)`. The scale joins the bin's weight, which leaves one instruction.
  const float scale;

  INLINE Table(Quad* memory, int bins, const Tile& tile)
      : scale(greatest(tile.column.t, 1 - tile.column.t)),
        ratio((1 - scale) / scale),
        tile(tile),
        memory(memory),
        bins(bins),
        near(at((tile.column.t < 0.5f ? tile.column.lower : tile.column.upper) - tile.first_node)),
        far(at((tile.column.t < 0.5f ? tile.column.upper : tile.column.lower) - tile.first_node)) {}

  // For the whole block, which must synchronise before it reads the table.
  INLINE void fill(const Tensor<const float>& grid) const {
    const Frame<const float, 1, int> frame(grid, i64(tile.n) * COEFFICIENTS);
    const float *above = frame.at(0, tile.above, tile.first_node), *below = frame.at(0, tile.below, tile.first_node);
    asm("" : "+l"(above), "+l"(below));  // else each load builds its address from the tensor's start
    ROLLED for (int i = threadIdx.y * WIDTH + threadIdx.x; i < bins * WORDS * tile.nodes; i += THREADS) {
      const u32 line = __fdividef(i + 0.5f, tile.nodes), node = i - line * tile.nodes;  // exact at these sizes
      const u32 z = line / WORDS, word = line % WORDS;
      Quad values, rises;
      EACH(j, 4) {
        const u32 slot = PADDED > COEFFICIENTS ? least<u32>(4 * word + j, COEFFICIENTS - 1) : 4 * word + j;
        const u32 k = TRANSPOSED ? slot % OUTPUTS * COLUMNS + slot / OUTPUTS : slot;
        const u32 offset = (k * bins + z) * u32(grid.h * grid.w) + node;
        values[j] = load<float>(above + offset);
        rises[j] = load<float>(below + offset) - values[j];
      }
      Quad* pair = at(node) + z * BIN_WORDS + 2 * word;
      pair[0] = values, pair[1] = rises;
    }
  }

  // Calls `visit(z, weight, coefficient)` for each bin that the run from `row` on touches, in rising order.
  // `coefficient(k)` is the grid's channel k in that bin at each pixel, over `scale`; `weight` is times `scale`.
  template <class Visit> INLINE void each_bin(int row, const Run& depth, Visit visit) const {
    float lowest = depth[0], highest = depth[0];
    EACH(p, RUN) lowest = least(lowest, depth[p]), highest = greatest(highest, depth[p]);
    const Run t = Run::of([&](int p) { return tile.t(float(row) + p); });
    const float last = least(highest + 1, bins - 1.f);
    float z = floorf(lowest);
    int bin = int(lowest) * BIN_WORDS;
    ROLLED do {
      Quad blends[WORDS][2];
      bool blended[WORDS] = {};  // known when compiling: a word is read whole, just before its first use
      const auto coefficient = [&](int k) {
        const int slot = TRANSPOSED ? k % COLUMNS * OUTPUTS + k / COLUMNS : k, word = slot / 4;
        if (!blended[word]) EACH(side, 2) blends[word][side] = blend(bin + 2 * word + side);
        blended[word] = true;
        const float value = blends[word][0][slot % 4], rise = blends[word][1][slot % 4];
        return Run::of([&](int p) { return value + t[p] * rise; });
      };
      visit(z, Run::of([&](int p) { return __saturatef(scale - scale * fabsf(depth[p] - z)); }), coefficient);
      bin += BIN_WORDS;
    } while (++z <= last);
  }

 private:
  // The padding puts nearby bins, of one node and of the next, in different banks.
  static constexpr int WORDS = PADDED / 4, BIN_WORDS = 2 * WORDS + 1;
  INLINE Quad* at(int node) const { return memory + node * (bins * BIN_WORDS | 4); }

  INLINE Quad blend(int index) const {
    Quad sum = near[index];
    const Quad other = far[index];
    EACH(j, 4) sum[j] += ratio * other[j];
    return sum;
  }

  const float ratio;
  const Tile& tile;
  Quad* const memory;
  const int bins;
  const Quad *const near, *const far;
};
