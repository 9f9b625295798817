// The splat on a CPU. In linking, a task is one band of rows of one sample; in the gather, it is a row.
//
// Here a list holds all that a band sends to a whole row of cells. Lists of single cells are too short: the
// processor cannot foresee where they end. Each list ascends and the bands are walked in turn, so every sum is
// taken in the order of the pixels, however many threads there are.
//
// A thread goes down its rows of cells. What landed in one is added to the sums of the rows of pixels above and
// below it, and the upper of those is then complete. The sums are doubles, and stay in the cache.
//
// Constants, beside those of the header: CHANNELS, or 0 to read the count from the arguments.
#include "include/cpu.h"
#include "splatting/lists.h"

struct Args : ForwardArgs {
  i64 bands;  // at most the width, so that their heads fit where those of the cells would be

  INLINE int* heads(i64 n, int band) const { return head(n, 0, 0) + band * lists.h; }
};

INLINE void link_band(const Args& args, i64 n, int band) {
  const int height = args.out.h, width = args.out.w;
  const Frame<const Real, 0> flow(args.flow, n);
  int* heads = args.heads(n, band);
  for (int row = 0; row <= height; ++row) heads[row] = END;
  for (int y = (band + 1ll) * height / args.bands; y-- > i64(band) * height / args.bands;) {
    int* __restrict links = args.link(n, y * width);
    for (int x = 0; x < width; ++x) {
      const Real u = *flow.at(0, y, x), v = *flow.at(1, y, x);
      const bool known = is_known(u) & is_known(v);
      const int row = Position::of(y, known ? v : 0).whole + 1, column = Position::of(x, known ? u : 0).whole + 1;
      links[x] = known & within(row, height + 1) & within(column, width + 1) ? row : END;
    }
    for (int x = width; x-- > 0;)
      if (const int row = links[x]; row != END) links[x] = heads[row], heads[row] = y * width + x;
  }
}

// The next row of cells will most likely hold the pixels below these. The processor's own prefetcher loses track
// each time the flow steps from one row to another.
template <class E> INLINE void fetch_below(const Frame<E, 0>& frame, int c, int pixel) {
  __builtin_prefetch(frame.at(c, 1, pixel), 0, 2);
}

// A pixel's terms are its channels and then, for a mean, a 1 that adds up to the total. CHUNK are added at a time.
constexpr int TERMS = CHANNELS + NORMALISED, CHUNK = !CHANNELS || TERMS > 4 ? 8 : TERMS > 2 ? 4 : TERMS;

// Loops over these compile to whatever vectors the target has.
struct Chunk { double terms[CHUNK]; };

class RowSums {
 public:
  explicit RowSums(const Args& args)
      : args(args),
        places(args.out.w + 2),
        sums((channels() + NORMALISED + CHUNK - 1) / CHUNK * 2 * places),
        scales(places) {}

  // Adds row `y` of cells, which lies between the rows of pixels y - 1 and y.
  void add_cells(i64 n, int y) {
    const Frame<const Real, 0> flow(args.flow, n), weight(args.weight, n);
    const int* links = args.link(n, 0);
    int count = 0;
    for (int band = 0; band < args.bands; ++band)
      for (int pixel = args.heads(n, band)[y]; pixel != END; pixel = links[pixel]) {
        if (count % 8 == 0) {
          fetch_below(flow, 0, pixel), fetch_below(flow, 1, pixel);
          __builtin_prefetch(links + pixel + args.out.w, 0, 2);
          if (WEIGHTED) fetch_below(weight, 0, pixel);
        }
        pixels[count] = pixel, us[count] = *flow.at(0, 0, pixel), vs[count] = *flow.at(1, 0, pixel);
        if (WEIGHTED) weights[count] = *weight.at(0, 0, pixel);
        if (++count == BATCH) add_batch(n, y, count), count = 0;
      }
    add_batch(n, y, count);
  }

  void store_row(i64 n, int y) const {
    const int width = args.out.w;
    const Frame<Real, 0> total(args.total, n);
    const Chunk* last = row(channels(), y) + 1;
    for (int x = 0, term = channels() % CHUNK; NORMALISED && x < width; ++x)
      *total.at(0, y, x) = last[x].terms[term], scales[x] = inverse_of(last[x].terms[term]);
    each_chunk([&](int first, int size) INLINE_LAMBDA {
      const Chunk* chunks = row(first, y) + 1;
      const Frame<OUT, 0> out(args.out, n, first);
      for (int x = 0; x < width; ++x) {
        Real values[CHUNK];
        for (int c = 0; c < CHUNK; ++c) values[c] = times(NORMALISED ? scales[x] : 1, chunks[x].terms[c]);
        UNROLL for (int c = 0; c < CHUNK; ++c)
          if (c < size) *out.at(c, y, x) = narrow<OUT>(values[c]);
      }
    });
  }

  void clear_row(int y) const {
    each_chunk([&](int first, int) { __builtin_memset(row(first, y), 0, places * sizeof(Chunk)); });
  }

 private:
  static constexpr int BATCH = 256;
  int pixels[BATCH];
  Real us[BATCH], vs[BATCH], weights[BATCH];
  u32 targets[4][BATCH];
  double parts[4][BATCH];

  const Args args;
  const i64 places;  // in a row of sums, which has a spare one at each end
  const Buffer<Chunk> sums;  // [chunk of terms][row][place]
  const Buffer<double> scales;

  INLINE int channels() const { return CHANNELS ? CHANNELS : args.out.c; }
  INLINE Chunk* row(int term, int y) const { return sums.data + (term / CHUNK * 2 + (y & 1)) * places; }

  // Calls `visit(first, size)` with each chunk's channels. It is compiled twice, so that a full chunk tests nothing.
  template <class Visit> INLINE void each_chunk(Visit visit) const {
    int first = 0;
    for (; first + CHUNK <= channels(); first += CHUNK) visit(first, CHUNK);
    if (first < channels() + NORMALISED) visit(first, channels() - first);
  }

  // A tap of no weight goes to a spare place, so that what is not finite does not spread.
  INLINE void share_out(int y, int count) {
    const int width = args.out.w, height = args.out.h;
    for (int i = 0; i < count; ++i) {
      const int source_row = y - 1 - floor_to_int(vs[i]);
      const int cell = Position::of(pixels[i] - source_row * width, us[i]).whole + 1;
      const Shares across(us[i], cell, width), down(vs[i], y, height);
      const Real mass = WEIGHTED ? mass_of(weights[i]) : 1;
      UNROLL for (int tap = 0; tap < 4; ++tap) {
        const Real part = weigh(down[tap / 2] * across[tap % 2], mass);
        parts[tap][i] = part, targets[tap][i] = part != 0 ? cell + tap % 2 : tap % 2 * (width + 1);
      }
    }
  }

  void add_batch(i64 n, int y, int count) {
    share_out(y, count);
    each_chunk([&](int first, int size) INLINE_LAMBDA {
      const Frame<const T, 0> image(args.image, n, first);
      Chunk* const rows[] = {row(first, y - 1), row(first, y)};
      for (int i = 0; i < count; i += 8)
        for (int c = 0; c < size; ++c) fetch_below(image, c, pixels[i]);
      for (int i = 0; i < count; ++i) {
        Chunk values;
        UNROLL for (int c = 0; c < CHUNK; ++c) values.terms[c] = c < size ? widen(*image.at(c, 0, pixels[i])) : 1;
        UNROLL for (int tap = 0; tap < 4; ++tap) {
          Chunk& sum = rows[tap / 2][targets[tap][i]];
          const double part = parts[tap][i];
          UNROLL for (int c = 0; c < CHUNK; ++c) sum.terms[c] += part * values.terms[c];
        }
      }
    });
  }
};

KERNEL(const Args* shared, i64 first, i64 last) {
  const Args args = *shared;
  const i64 height = args.out.h;
  if (args.phase == Phase::link) {
    for (i64 task = first; task < last; ++task) link_band(args, task / args.bands, task % args.bands);
    return;
  }
  RowSums sums(args);
  for (i64 n = first / height; n * height < last; ++n) {
    const int top = greatest(first - n * height, 0ll), bottom = least(last - n * height, height);
    for (int y = top; y <= bottom; ++y) {
      sums.clear_row(y), sums.add_cells(n, y);
      if (y > top) sums.store_row(n, y - 1);
    }
  }
}
