// The slice on a GPU, for the usual coarse grid. A block takes part of one row. It blends the grid in y
// once, into shared memory, which leaves two of its three axes to each pixel.
//
// Constants, beside those of the headers:
//   THREADS, BINS
//   IN_STEP, OUT_STEP  the distance between pixels if the rows are dense, else 0
//   WIDE               a thread's four pixels are neighbours, moved as aligned words; else they are a block apart
#include "bilateral/slicing.h"
#include "include/cuda.h"

constexpr int PIXELS = 4, RUN = WIDE ? PIXELS : 1, WORDS = PADDED / 4;
// An odd number of words, so that the same bin of neighbouring nodes lies in different banks.
constexpr int NODE_WORDS = BINS * WORDS | 1;

struct alignas(16) Quad : Pack<float, 4> {};

INLINE int column_of(int start, int p) { return start + (WIDE ? threadIdx.x * PIXELS + p : p * THREADS + threadIdx.x); }

// A thread's pixels in one tensor.
template <class E, int CHANNELS, int STEP> struct Pixels {
  Pack<E, PIXELS> words[CHANNELS];

  INLINE E& at(int p, int c) {
    return WIDE && STEP > 1 ? words[(p * STEP + c) / PIXELS][(p * STEP + c) % PIXELS] : words[c][p];
  }

  // Calls `move(address, value)` for each word or element that is inside the row.
  template <class Data, class Move> INLINE void each(const Tensor<Data>& tensor, int n, int y, int start, Move move) {
    const Frame<Data, STEP> frame(tensor, n);
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
      if constexpr (WIDE) {
        const int x = column_of(start, 0);
        if (x < tensor.w) move(STEP > 1 ? frame.at(c * PIXELS, y, x) : frame.at(c, y, x), words[c]);
      } else {
        UNROLL for (int p = 0; p < PIXELS; ++p)
          if (column_of(start, p) < tensor.w) move(frame.at(c, y, column_of(start, p)), words[c][p]);
      }
    }
  }
};

template <class V> INLINE void fetch(const void* address, V& value) { value = load_once<V>(address); }

struct Args : ForwardArgs {
  i64 samples_ahead, rows_ahead;  // where the blocks that start a few microseconds from now will read
};

// RUN neighbouring pixels lie in a small box of the grid. Each node of the box is read once for them
// all, which takes a third of the shared memory traffic of reading four nodes for each pixel.
// `xs` and `zs` are their positions; `table` starts at node 0.
INLINE void slice_run(const Quad* table, const float* xs, const float* zs, const float (*in)[INPUTS],
                      float (*sums)[OUTPUTS]) {
  const auto tent = [](float distance) { return __saturatef(1 - fabsf(distance)); };
  float lowest = zs[0], highest = zs[0];
  UNROLL for (int p = 1; p < RUN; ++p) lowest = least(lowest, zs[p]), highest = greatest(highest, zs[p]);
  const Quad* column = table + int(xs[0]) * NODE_WORDS + int(lowest) * WORDS;
  _Pragma("unroll 1") for (float x = floorf(xs[0]); x - 1 < xs[RUN - 1]; ++x, column += NODE_WORDS) {
    const Quad* node = column;
    _Pragma("unroll 1") for (float z = floorf(lowest); z - 1 < highest; ++z, node += WORDS) {
      Quad quads[WORDS];
      UNROLL for (int word = 0; word < WORDS; ++word) quads[word] = node[word];
      UNROLL for (int p = 0; p < RUN; ++p) {
        float mapped[OUTPUTS];
        apply([&](int k) { return quads[k / 4][k % 4]; }, in[p], mapped);
        EACH(o, OUTPUTS) sums[p][o] += tent(xs[p] - x) * tent(zs[p] - z) * mapped[o];
      }
    }
  }
}

KERNEL(THREADS)(const Args args, const Origin origin) {
  extern __shared__ Quad table[];  // [node][bin][word]
  const int start = blockIdx.x * THREADS * PIXELS, y = origin.block_y(), n = origin.block_z();
  const int width = args.image.w, height = args.image.h;

  // These loads are in flight while the table is filled.
  Pixels<T, INPUTS, IN_STEP> image{};
  Pixels<G, 1, WIDE> guide{};
  const auto read = [](const void* address, auto& value) { fetch(address, value); };
  image.each(args.image, n, y, start, read);
  if (GUIDE_IS_GIVEN) guide.each(args.guide, n, y, start, read);

  // A block waits for memory only at its start, so on its own it would leave the bus idle a quarter of the time.
  const bool wraps = y + int(args.rows_ahead) >= height;
  const int later_n = n + int(args.samples_ahead) + wraps, later_y = y + int(args.rows_ahead) - wraps * height;
  if (later_n < int(args.image.n)) {
    const auto touch = [](const void* address, auto&) { prefetch(address); };
    image.each(args.image, later_n, later_y, start, touch);
    if (GUIDE_IS_GIVEN) guide.each(args.guide, later_n, later_y, start, touch);
  }

  const Axes axes(args);
  const float pixel_width = 1.f / width;
  const auto position_of = [&](int x) { return axes.x.position((x + 0.5f) * pixel_width); };
  const Cell row = axes.y.cell((y + 0.5f) / height);
  const int first_node = position_of(start);
  const int span = int(ceilf(position_of(start + THREADS * PIXELS - 1))) - first_node + 1;
  const Frame<const float, 1, int> grid(args.grid, i64(n) * COEFFICIENTS);
  const float *above = grid.at(0, row.lower, first_node), *below = grid.at(0, row.upper, first_node);
  for (int i = threadIdx.x; i < span * BINS * WORDS; i += THREADS) {
    const u32 line = __fdividef(i + 0.5f, span), node = i - line * span;  // exact at these sizes, and quick
    Quad quad;
    UNROLL for (u32 j = 0; j < 4; ++j) {
      const u32 k = PADDED > COEFFICIENTS ? least<u32>(line % WORDS * 4 + j, COEFFICIENTS - 1) : line % WORDS * 4 + j;
      const u32 offset = (k * BINS + line / WORDS) * grid.stride_c + node;
      quad[j] = lerp(load<float>(above + offset), load<float>(below + offset), row.t);
    }
    table[node * NODE_WORDS + line] = quad;
  }
  __syncthreads();

  float in[PIXELS][INPUTS], guides[PIXELS], xs[PIXELS], zs[PIXELS], sums[PIXELS][OUTPUTS] = {};
  UNROLL for (int p = 0; p < PIXELS; ++p) {
    EACH(i, INPUTS) in[p][i] = to_unit(image.at(p, i));
    guides[p] = to_unit(guide.at(p, 0));
  }
  if (!GUIDE_IS_GIVEN) own_guides<float>(args.guide.data, in, guides);
  UNROLL for (int p = 0; p < PIXELS; ++p) {
    xs[p] = position_of(column_of(start, p));
    zs[p] = axes.z.position(guides[p]);
  }
  UNROLL for (int p = 0; p < PIXELS; p += RUN)
    slice_run(table - first_node * NODE_WORDS, xs + p, zs + p, in + p, sums + p);

  Pixels<T, OUTPUTS, OUT_STEP> out;
  UNROLL for (int p = 0; p < PIXELS; ++p) EACH(o, OUTPUTS) out.at(p, o) = from_unit<T>(sums[p][o]);
  out.each(args.out, n, y, start, [](void* address, auto value) { store(address, value); });
}
