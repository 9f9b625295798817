// What both passes share on a GPU. All that a block reads and writes goes through shared memory, as planes of reals
// with zeros beyond the edges, so the arithmetic is the same for every dtype and layout.
//
// Constants, beside those of the headers:
//   RADIUS, DILATION
//   THREADS          in a block
//   ROWS, WIDTH      the size of a block's tile of pixels
//   GROUPS, DEPTH    a stage has so many groups of so many channels; a thread fetches one group of a pixel
//   RAGGED           whether the last group has fewer
//   OUT_INTERLEAVED  whether a result's channels lie closer together than its pixels
#pragma once
#include "cost_volume/lattice.h"
#include "include/cuda.h"

constexpr int SIDE = 2 * RADIUS + 1;

// A thread works on four pixels of a row, whose windows overlap, so that what it reads serves four products.
constexpr int RUN = 4;
struct alignas(16) Run : Pack<Real, RUN> {};

template <int COUNT> struct Window {
  Run runs[ceil_div(COUNT, RUN)];

  INLINE void read(const Real* from) {
    UNROLL for (int i = 0; i < ceil_div(COUNT, RUN); ++i) runs[i] = reinterpret_cast<const Run*>(from)[i];
  }
  INLINE Real operator[](int x) const { return runs[x / RUN][x % RUN]; }
};

// The block's tile. `number` is what is left of blockIdx.x once the kernel has taken its own digits.
struct Tile {
  Phase phase;
  int y, x;

  INLINE Tile(u32 number, const Origin& origin)
      : phase{origin.block_z(), int(origin.block_y() % DILATION), int(number % DILATION)},
        y(origin.block_y() / DILATION * ROWS),
        x(number / DILATION * WIDTH) {}
};

// Gives `pointer + count * stride` in one or two instructions. Left alone, the compiler rebuilds each address from
// the tensor's start, in about six.
template <class E> INLINE E* moved(E* pointer, int stride, int count = 1) {
  asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(pointer) : "r"(stride), "r"(count * int(sizeof(E))));
  return pointer;
}
template <class E> INLINE E* moved(E* pointer, i64 stride, int count = 1) { return pointer + count * stride; }

// Numbers the elements of CHANNELS by PLACES in the order of memory, so that a warp's accesses coalesce.
template <int CHANNELS, int PLACES, bool INTERLEAVED> struct Spot {
  int channel, place;

  INLINE explicit Spot(u32 number)
      : channel(INTERLEAVED ? number % CHANNELS : number / PLACES),
        place(INTERLEAVED ? number / CHANNELS : number % PLACES) {}
};

// Calls `visit(turn, number)` for this thread's share of COUNT things.
template <int COUNT, class Visit> INLINE void share_out(Visit visit) {
  UNROLL for (int turn = 0; turn < ceil_div(COUNT, THREADS); ++turn) {
    const u32 number = turn * THREADS + threadIdx.x;
    if ((turn + 1) * THREADS <= COUNT || number < COUNT) visit(turn, number);
  }
}

// How an input lies in memory. Where it is packed, a pixel's channels are read as aligned words.
enum class Order { planar, interleaved, packed };

// Brings a box of GROUPS * DEPTH channels to shared memory. It is fetched into registers a stage before it is put
// there, so that the loads are in flight while the block computes. Each thread's places are worked out only once.
template <int HEIGHT, int COLUMNS, Order ORDER, int ROW = round_up(COLUMNS, RUN)> class Features {
  static constexpr int COUNT = GROUPS * HEIGHT * COLUMNS, TURNS = ceil_div(COUNT, THREADS);
  static constexpr int OUTSIDE = 0x7fffffff;  // as a channel, it is past the last
  static constexpr int WORD = DEPTH * sizeof(T) < 16 ? DEPTH : 16 / sizeof(T);

  struct { Index from; int to, channel; } routes[TURNS];
  Pack<T, WORD> values[TURNS][DEPTH / WORD];

 public:
  static constexpr int PITCH = ROW, PLANE = HEIGHT * PITCH;
  // The same place of neighbouring groups is in different banks.
  static constexpr int GROUP = round_up(DEPTH * PLANE, WARP) + round_up(ceil_div(WARP, GROUPS), RUN) % WARP;
  static constexpr int SIZE = GROUPS * GROUP;

  INLINE Features(const Lattice<const T>& source, int top, int left) {
    share_out<COUNT>([&](int turn, u32 number) {
      const auto [group, place] = Spot<GROUPS, HEIGHT * COLUMNS, ORDER != Order::planar>(number);
      const int y = u32(place) / COLUMNS, x = u32(place) % COLUMNS;
      routes[turn] = {source.offset(group * DEPTH, top + y, left + x), group * GROUP + y * PITCH + x,
                      source.has(top + y, left + x) ? group * DEPTH : OUTSIDE};
    });
  }

  // The box is moved on by `c` channels and `y` rows. Its channels from `channels` on are zeros.
  INLINE void fetch(const Lattice<const T>& source, int c, int y, int channels) {
    const T* start = moved(source.data, source.offset(c, y, 0));
    share_out<COUNT>([&](int turn, u32) {
      const T* from = moved(start, routes[turn].from);
      const int remaining = channels - routes[turn].channel;
      UNROLL for (int i = 0; i < DEPTH; ++i) {
        Pack<T, WORD>& word = values[turn][i / WORD];
        const bool inside = (RAGGED ? i : 0) < remaining;
        if (ORDER != Order::packed) word[i % WORD] = inside ? load<T>(moved(from, source.stride_c, i)) : T{};
        else if (i % WORD == 0) word = inside ? load<Pack<T, WORD>>(from + i) : Pack<T, WORD>{};
      }
    });
  }

  INLINE void put(Real* box) const {
    share_out<COUNT>([&](int turn, u32) {
      UNROLL for (int i = 0; i < DEPTH; ++i) box[routes[turn].to + i * PLANE] = widen(values[turn][i / WORD][i % WORD]);
    });
  }
};

// A tile's sums on their way out, in COPIES that are added up. The pitches are odd, so that it can be read along
// either axis with no conflict of banks.
template <int PLANES, int COPIES = 1> struct Results {
  Real sums[COPIES][ROWS][PLANES * (WIDTH + 1) | 1];

  INLINE Real& at(int part, int plane, int y, int x) { return sums[part][y][plane * (WIDTH + 1) + x]; }

  // `channel_of` gives a plane's channel in `out`. One that `out` does not have is dropped.
  template <class Channel> INLINE void write(const Lattice<T>& out, const Tile& tile, Real scale, Channel channel_of) {
    share_out<PLANES * WIDTH>([&](int, u32 number) {
      const auto [plane, x] = Spot<PLANES, WIDTH, OUT_INTERLEAVED>(number);
      const int c = channel_of(plane), rows = c < out.c && tile.x + x < out.w ? out.h - tile.y : 0;
      T* to = moved(out.data, out.offset(c, tile.y, tile.x + x));
      UNROLL for (int y = 0; y < ROWS; ++y) {
        Real sum = at(0, plane, y, x);
        UNROLL for (int part = 1; part < COPIES; ++part) sum += at(part, plane, y, x);
        // After moved(), a plain store would not be known to go to global memory.
        const auto value = bit_cast<Word<sizeof(T)>>(narrow<T>(sum * scale));
        auto* address = reinterpret_cast<Word<sizeof(T)>*>(moved(to, out.stride_y, y));
        if (y < rows) __stwb(address, value);
      }
    });
  }
};
