// The slice on a GPU, for the usual coarse grid. A block takes part of one row. It blends the grid in y
// once, into shared memory, which leaves each pixel four nodes to read instead of eight.
//
// Constants, beside those of the headers:
//   THREADS, BINS
//   IN_STEP, OUT_STEP  the distance between pixels if the rows are dense, else 0
//   WIDE               a thread's four pixels are neighbours, moved as aligned words; else they are a block apart
#include "bilateral/slicing.h"
#include "include/cuda.h"

constexpr int PIXELS = 4, WORDS = PADDED / 4;
// An odd number of words, so that the same bin of neighbouring nodes lies in different banks.
constexpr int NODE_WORDS = BINS * WORDS | 1;

struct alignas(16) Quad : Pack<float, 4> {};

INLINE int column_of(int start, int p) { return start + (WIDE ? threadIdx.x * PIXELS + p : p * THREADS + threadIdx.x); }

// A thread's pixels in one tensor.
template <class E, int CHANNELS, int STEP> struct Pixels {
  Pack<E, PIXELS> words[CHANNELS];

  INLINE E& at(int p, int c) { return WIDE && STEP > 1 ? words[(p * STEP + c) / PIXELS][(p * STEP + c) % PIXELS] : words[c][p]; }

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

KERNEL(THREADS)(const ForwardArgs args, const Origin origin) {
  extern __shared__ Quad table[];  // [node][bin][word]
  const int start = blockIdx.x * THREADS * PIXELS, y = origin.block_y(), n = origin.block_z();
  const int width = args.image.w, nodes = args.grid.w;

  // These loads are in flight while the table is filled.
  Pixels<T, INPUTS, IN_STEP> image{};
  Pixels<G, 1, WIDE> guide{};
  const auto read = [](const void* address, auto& value) { fetch(address, value); };
  image.each(args.image, n, y, start, read);
  if (GUIDE_IS_GIVEN) guide.each(args.guide, n, y, start, read);

  const float nodes_per_pixel = float(nodes) / width;
  const auto cell_of = [&](int x) { return Cell::at(fmaf(x + 0.5f, nodes_per_pixel, -0.5f), nodes); };
  const Cell row = Cell::at(fmaf(y + 0.5f, float(args.grid.h) / args.image.h, -0.5f), args.grid.h);
  const int first_node = cell_of(start).lower;
  const u32 span = cell_of(start + THREADS * PIXELS - 1).upper - first_node + 1;
  const Frame<const float, 1, int> grid(args.grid, i64(n) * COEFFICIENTS);
  for (u32 i = threadIdx.x; i < span * BINS * WORDS; i += THREADS) {
    const int node = i % span, z = i / span / WORDS, word = i / span % WORDS;
    Quad quad;
    UNROLL for (int j = 0; j < 4; ++j) {
      const int plane = least(4 * word + j, COEFFICIENTS - 1) * BINS + z;
      quad[j] = lerp(load<float>(grid.at(plane, row.lower, first_node + node)), load<float>(grid.at(plane, row.upper, first_node + node)), row.t);
    }
    table[node * NODE_WORDS + z * WORDS + word] = quad;
  }
  __syncthreads();

  float in[PIXELS][INPUTS], guides[PIXELS];
  UNROLL for (int p = 0; p < PIXELS; ++p) {
    EACH(i, INPUTS) in[p][i] = to_unit(image.at(p, i));
    guides[p] = to_unit(guide.at(p, 0));
  }
  if (!GUIDE_IS_GIVEN) own_guides<float>(args.guide.data, in, guides);

  Pixels<T, OUTPUTS, OUT_STEP> out;
  UNROLL for (int p = 0; p < PIXELS; ++p) {
    float coefficients[PADDED] = {}, result[OUTPUTS];
    const Cell x = cell_of(column_of(start, p));
    const Cell z = Cell::at(depth_of(guides[p], BINS), BINS);
    UNROLL for (int corner = 0; corner < 4; ++corner) {
      const float weight = (corner / 2 ? x.t : 1 - x.t) * (corner % 2 ? z.t : 1 - z.t);
      const Quad* node = table + ((corner / 2 ? x.upper : x.lower) - first_node) * NODE_WORDS + (corner % 2 ? z.upper : z.lower) * WORDS;
      UNROLL for (int word = 0; word < WORDS; ++word) {
        const Quad quad = node[word];
        UNROLL for (int j = 0; j < 4; ++j) coefficients[4 * word + j] += weight * quad[j];
      }
    }
    apply([&](int k) { return coefficients[k]; }, in[p], result);
    EACH(o, OUTPUTS) out.at(p, o) = from_unit<T>(result[o]);
  }
  out.each(args.out, n, y, start, [](void* address, auto value) { store(address, value); });
}
