// The splat on a CPU. In linking, a task is one sample, so the lists have one order; in the gather, it is a row.
//
// A thread goes down its rows of cells. What landed in one is added to the sums of the rows of pixels above and
// below it, and the upper of those is then complete. The sums are doubles, and stay in the cache.
#include "include/cpu.h"
#include "splatting/walking.h"

constexpr int CHUNK = CHANNELS ? 4 : 8;  // the channels that are added together

// Loops over these compile to whatever vectors the target has.
struct Chunk { double channels[CHUNK]; };
INLINE void add(double& sum, double weight, double value) { sum += weight * value; }
INLINE void add(Chunk& sum, double weight, const Chunk& values) {
  UNROLL for (int c = 0; c < CHUNK; ++c) sum.channels[c] += weight * values.channels[c];
}

INLINE void link_sample(const ForwardArgs& args, i64 n) {
  for (int* head = args.head(n, 0, 0); head < args.link(n, 0); ++head) *head = END;
  for (int y = 0, pixel = 0; y < args.out.h; ++y)
    for (int x = 0; x < args.out.w; ++x, ++pixel)
      if (int* head = args.landing(n, y, x, {*args.flow.at(n, 0, y, x), *args.flow.at(n, 1, y, x)}))
        *args.link(n, pixel) = *head, *head = pixel;
}

// The next row of cells will most likely hold the pixels below these. The processor's own prefetcher loses track
// each time the flow steps from one row to another.
template <class E> INLINE void fetch_below(const Frame<E, 0>& frame, int c, int pixel) {
  __builtin_prefetch(frame.at(c, 1, pixel), 0, 2);
}

class RowSums {
 public:
  explicit RowSums(const ForwardArgs& args)
      : args(args),
        channels(CHANNELS ? CHANNELS : args.out.c),
        places(args.out.w + 2),
        sums((channels + CHUNK - 1) / CHUNK * 2 * places),
        totals(2 * places) {}

  // Adds row `y` of cells, which lies between the rows of pixels y - 1 and y.
  void add_cells(i64 n, int y) {
    const Frame<const Real, 0> flow(args.flow, n), weights(args.weight, n);
    const int *heads = args.head(n, y, 0), *links = args.link(n, 0);
    int count = 0;
    for (int x = 0; x <= args.out.w; ++x)
      for (int pixel = heads[x]; pixel != END; pixel = links[pixel]) {
        const Shares across(*flow.at(0, 0, pixel), x, args.out.w), down(*flow.at(1, 0, pixel), y, args.out.h);
        const Real mass = WEIGHTED ? mass_of(*weights.at(0, 0, pixel)) : 1;
        if (count % 8 == 0) {
          fetch_below(flow, 0, pixel), fetch_below(flow, 1, pixel);
          __builtin_prefetch(links + pixel + args.out.w, 0, 2);
          if (WEIGHTED) fetch_below(weights, 0, pixel);
        }
        Arrival& arrival = batch[count++] = {pixel, x};
        UNROLL for (int tap = 0; tap < 4; ++tap) arrival.weights[tap] = weigh(down[tap / 2] * across[tap % 2], mass);
        if (count == BATCH) add_batch(n, y, count), count = 0;
      }
    add_batch(n, y, count);
  }

  // Stores row `y` of pixels if it is wanted, and leaves its sums at 0.
  void finish(i64 n, int y, bool wanted) {
    double* scales = totals.data + row(y);
    for (int x = 0; NORMALISED && wanted && x < args.out.w; ++x)
      *args.total.at(n, 0, y, x) = scales[x + 1], scales[x + 1] = inverse_of(scales[x + 1]);
    for (int first = 0; first < channels; first += CHUNK) {
      Chunk* chunks = sums.data + first / CHUNK * 2 * places + row(y);
      const Frame<OUT, 0> out(args.out, n, first);
      const int size = least((CHANNELS ? CHANNELS : channels) - first, CHUNK);
      for (int x = 0; wanted && x < args.out.w; ++x) {
        const double scale = NORMALISED ? scales[x + 1] : 1;
        UNROLL for (int c = 0; c < CHUNK; ++c)
          if (c < size) *out.at(c, y, x) = narrow<OUT>(scale != 0 ? chunks[x + 1].channels[c] * scale : 0);
      }
      __builtin_memset(chunks, 0, places * sizeof(Chunk));
    }
    __builtin_memset(scales, 0, places * sizeof(double));
  }

 private:
  static constexpr int BATCH = 512;
  struct Arrival {
    int pixel, cell;
    Real weights[4];
  } batch[BATCH];

  const ForwardArgs args;
  const int channels;
  const i64 places;  // in a row of sums, which has a spare one at each end
  const Buffer<Chunk> sums;  // [chunk of channels][row][place]
  const Buffer<double> totals;

  INLINE i64 row(int y) const { return (y & 1) * places; }

  // `terms(pixel)` is what a pixel carries.
  template <class Sum, class Terms> INLINE void add_to(Sum* rows, int y, int count, Terms terms) const {
    Sum* const lines[] = {rows + row(y - 1), rows + row(y)};
    for (const Arrival* arrival = batch; arrival < batch + count; ++arrival) {
      const Sum values = terms(arrival->pixel);
      UNROLL for (int tap = 0; tap < 4; ++tap)
        if (arrival->weights[tap] != 0) add(lines[tap / 2][arrival->cell + tap % 2], arrival->weights[tap], values);
    }
  }

  void add_batch(i64 n, int y, int count) const {
    if (NORMALISED) add_to(totals.data, y, count, [](int) { return 1.0; });
    for (int first = 0; first < channels; first += CHUNK) {
      const Frame<const T, 0> image(args.image, n, first);
      const int size = least((CHANNELS ? CHANNELS : channels) - first, CHUNK);
      for (int i = 0; i < count; i += 8)
        for (int c = 0; c < size; ++c) fetch_below(image, c, batch[i].pixel);
      add_to(sums.data + first / CHUNK * 2 * places, y, count, [&](int pixel) INLINE_LAMBDA {
        Chunk values;
        UNROLL for (int c = 0; c < CHUNK; ++c) values.channels[c] = widen(*image.at(least(c, size - 1), 0, pixel));
        return values;
      });
    }
  }
};

KERNEL(const ForwardArgs* shared, i64 first, i64 last) {
  const ForwardArgs args = *shared;
  const i64 height = args.out.h;
  if (args.phase == Phase::link) {
    for (i64 n = first; n < last; ++n) link_sample(args, n);
  } else if constexpr (Mode::MODE == Mode::nearest) {
    for (i64 task = first; task < last; ++task)
      for (int x = 0; x < args.out.w; ++x) gather_nearest(args, task / height, task % height, x);
  } else {
    RowSums sums(args);
    for (i64 n = first / height; n * height < last; ++n) {
      const int top = greatest(first - n * height, 0ll), bottom = least(last - n * height, height);
      for (int y = top; y <= bottom; ++y) sums.add_cells(n, y), sums.finish(n, y - 1, y > top);
      sums.finish(n, bottom, false);
    }
  }
}
