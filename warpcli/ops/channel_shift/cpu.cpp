// The shift on a CPU. It moves whole vectors itself, since the pieces are too short for the library's memcpy.
//
// Constants, beside those of the header:
//   PLANAR  both tensors have dense rows in each channel, and a task is one plane; else it is one row
#include "channel_shift/shifting.h"
#include "include/cpu.h"
#include "include/widest.h"

constexpr int BYTES = WIDEST_VECTOR;
constexpr int LANES = BYTES / sizeof(T), LINE = 64 / sizeof(T);  // the elements of a vector and of a cache line
typedef u8 Vector __attribute__((vector_size(BYTES)));

// This is what brings the shift level with a plain copy. The processor's own prefetching stops at the end of
// each page.
INLINE void prefetch_ahead(const T* address) { __builtin_prefetch(reinterpret_cast<const u8*>(address) + 2048); }

// Calls `make(i, V())` for each V of a run, and `fetch(i)` for each cache line. The last vector may overlap the one
// before it, and a run that is shorter than a vector is made of single elements.
template <class V, class Fetch, class Make> INLINE void cover(i64 count, Fetch fetch, Make make) {
  constexpr int STEP = sizeof(V) / sizeof(T);
  i64 i = 0;
  for (; i + LINE <= count; i += LINE) {
    fetch(i);
    UNROLL for (int part = 0; part < LINE; part += STEP) make(i + part, V());
  }
  fetch(i);
  if (count >= STEP) for (; i < count; i += STEP) make(least(i, count - STEP), V());
  else for (; i < count; ++i) make(i, T());
}

// The positions along an axis whose source is inside the image.
struct Span {
  i64 first, last;
  INLINE Span(i64 offset = 0, i64 size = 0) : first(greatest(offset, 0ll)), last(size + least(offset, 0ll)) {}
  INLINE i64 length() const { return last - first; }
  INLINE bool holds(i64 position) const { return position >= first && position < last; }
};

#if PLANAR

INLINE void clear(T* target, i64 count) {
  if (count == 1) *target = 0;  // the usual gap, which is not worth a call
  else if (count) __builtin_memset(target, 0, count * sizeof(T));
}

// Wider moves gain next to nothing on a Xeon, and are slower on AMD's Zen 4.
INLINE void copy(T* target, const T* source, i64 count) {
  typedef u8 Narrow __attribute__((vector_size(16)));
  if (count * sizeof(T) >= 2 * sizeof(Narrow)) {  // after one vector, the stores are aligned
    store(target, load<Narrow>(source));
    const i64 done = -reinterpret_cast<u64>(target) % sizeof(Narrow) / sizeof(T);
    target += done, source += done, count -= done;
  }
  cover<Narrow>(
      count, [&](i64 i) INLINE_LAMBDA { prefetch_ahead(source + i), prefetch_ahead(target + i); },
      [&](i64 i, auto unit) INLINE_LAMBDA { store(target + i, load<decltype(unit)>(source + i)); });
}

// In dense planes a shift is one long copy. It goes in pieces, and the columns that wrapped round are cleared while
// their piece is in the cache.
INLINE void shift_plane(const Args& args, i64 n, i64 c) {
  const i64 width = args.image.w;
  const Move move = args.move(c);
  const Span columns(move.dx, width), rows(move.dy, columns.length() ? args.image.h : 0);
  const bool dense = args.image.stride_y == width && args.out.stride_y == width;
  const i64 rows_per_piece = dense ? greatest(i64(4096 / sizeof(T)) / width, 1ll) : 1;
  for (i64 y = 0; y < args.image.h;) {
    if (!rows.holds(y)) {
      clear(args.out.at(n, c, y++, 0), width);
      continue;
    }
    const i64 end = least(y + rows_per_piece, rows.last);
    copy(args.out.at(n, c, y, columns.first), args.image.at(n, c, y - move.dy, columns.first - move.dx),
         (end - y - 1) * width + columns.length());
    for (; y < end; ++y) clear(args.out.at(n, c, y, move.dx > 0 ? 0 : columns.last), width - columns.length());
  }
}

// Small planes that lie end to end. Whatever its offset, each takes the same few vectors, with no branch: they are
// read from across its neighbours, masked, and written over the start of the next plane.
struct SmallPlanes {
  typedef signed char Signed __attribute__((vector_size(BYTES)));
  static constexpr int MOST_BYTES = 2048, MOST_SIDE = 255;
  u8 columns[MOST_BYTES], rows[MOST_BYTES];  // of each byte of a plane
  i64 area, covered;                         // in elements: a plane, and the whole vectors that cover it

  INLINE static bool suit(const Args& args) {
    const i64 h = args.image.h, w = args.image.w;
    const auto packed = [&](const auto& tensor) { return tensor.stride_y == w && tensor.stride_c == h * w; };
    return greatest(h, w) <= MOST_SIDE && h * w * sizeof(T) <= MOST_BYTES && packed(args.image) && packed(args.out);
  }

  INLINE SmallPlanes(int h, int w) : area(h * w), covered((area + LANES - 1) / LANES * LANES) {
    for (u32 i = 0; i < covered * sizeof(T); ++i) columns[i] = i / sizeof(T) % w, rows[i] = i / sizeof(T) / w;
  }

  // Whether the vectors of plane c stay within the sample, and short of plane `end`, which may be another thread's.
  INLINE bool has_room(i64 c, i64 end) const { return c >= 2 && (c + 2) * area + covered <= end * area; }

  INLINE void shift(const Args& args, i64 n, i64 c) const {
    // Adding 128 to both sides makes an unsigned comparison of a signed one, which is all that older processors have.
    const auto inside = [](const u8* positions, Span span) INLINE_LAMBDA {
      return Signed(load<Vector>(positions) + u8(128 - span.first)) < static_cast<signed char>(span.length() - 128);
    };
    const Move move = args.move(c);
    const Span across(move.dx, args.image.w), down(move.dy, args.image.h);
    const T* source = args.image.at(n, c, -move.dy, -move.dx);
    T* target = args.out.at(n, c, 0, 0);
    for (i64 i = 0; i < covered; i += LANES) {
      prefetch_ahead(source + i), prefetch_ahead(target + i);
      const Signed kept = inside(columns + i * sizeof(T), across) & inside(rows + i * sizeof(T), down);
      store(target + i, load<Signed>(source + i) & kept);
    }
  }
};

KERNEL(const Args* shared, i64 first, i64 last) {
  const Args args = *shared;
  const i64 channels = args.image.c;
  const bool small = SmallPlanes::suit(args);
  const SmallPlanes planes(small ? args.image.h : 0, small ? args.image.w : 0);
  for (i64 n = first / channels; n * channels < last; ++n) {
    const i64 end = least(last - n * channels, channels);
    for (i64 c = greatest(first - n * channels, 0ll); c < end; ++c)
      if (small && planes.has_room(c, end)) planes.shift(args, n, c);
      else shift_plane(args, n, c);
  }
}

#else

// The distinct offsets along one axis.
struct Offsets {
  static constexpr int MOST = 15;  // more are not worth blending
  int values[MOST + 1], count = 0, reach = 0;

  INLINE Offsets(const Args& args, int Move::*axis) {
    for (i64 c = 0; c < args.image.c && count <= MOST; ++c) {
      const int offset = args.move(c).*axis;
      if (find(offset) == count) values[count++] = offset;
      reach = greatest(reach, greatest(offset, -offset));
    }
  }

  INLINE int find(int offset) const {
    int k = 0;
    while (k < count && values[k] != offset) ++k;
    return k;
  }
};

// Shifts a run of whole pixels along one axis, as a blend of one run for each offset. A mask picks its channels.
struct Blender {
  static constexpr int GROUP = 3;  // runs that one pass blends; a shift of 3x3 needs no more
  const Offsets offsets;
  const i64 length;       // of a run, at most
  const Buffer<T> masks;  // one for each offset, and then one that picks nothing

  INLINE Blender(const Args& args, int Move::*axis, const Offsets& offsets, i64 length)
      : offsets(offsets), length(length), masks((offsets.count + 1) * length) {
    for (i64 c = 0; c < args.image.c; ++c) {
      T* mask = &masks[offsets.find(args.move(c).*axis) * length];
      for (i64 i = c; i < length; i += args.image.c) mask[i] = T(-1);
    }
  }

  // `source(offset)` is where an offset's run starts, or null if it is outside the image. `any` is some other run.
  template <class Source, class Fetch>
  INLINE void blend(T* target, i64 count, Source source, const T* any, Fetch fetch) const {
    for (int first = 0; first < offsets.count; first += GROUP) {
      const T *runs[GROUP], *picks[GROUP];
      UNROLL for (int k = 0; k < GROUP; ++k) {
        const T* run = first + k < offsets.count ? source(offsets.values[first + k]) : nullptr;
        runs[k] = run ? run : any, picks[k] = &masks[(run ? first + k : offsets.count) * length];
      }
      const auto pass = [&](bool adding) INLINE_LAMBDA {
        cover<Vector>(count, fetch, [&](i64 i, auto sum) INLINE_LAMBDA {
          using V = decltype(sum);
          if (adding) sum = load<V>(target + i);
          UNROLL for (int k = 0; k < GROUP; ++k) sum |= load<V>(runs[k] + i) & load<V>(picks[k] + i);
          store(target + i, sum);
        });
      };
      first ? pass(true) : pass(false);
    }
  }
};

// Dense rows with their channels side by side. Each is shifted down into a buffer, and from there across, which takes
// six loads for the nine offsets of a 3x3 shift. The two steps take turns, so that reading and writing overlap.
INLINE void blend_rows(const Args& args, const Offsets& dxs, const Offsets& dys, i64 first, i64 last) {
  const i64 channels = args.image.c, height = args.image.h, length = args.image.w * channels;
  i64 run = channels;  // the elements of one turn
  while (run < length && run * sizeof(T) < 512) run *= 2;
  const Blender across(args, &Move::dx, dxs, run), down(args, &Move::dy, dys, run);
  const i64 margin = dxs.reach * channels;
  const Buffer<T> padded(margin + length + margin);
  T* const middle = &padded[margin];

  for (i64 task = first; task < last; ++task) {
    const i64 n = task / height, y = task % height;
    const T* const newest = args.image.at(n, 0, least(y + dys.reach, height - 1), 0);
    T* const out = args.out.at(n, 0, y, 0);
    for (i64 x = 0, ready = 0; x < length; x += run) {
      for (; ready < least(x + run + margin, length); ready += run)
        down.blend(
            middle + ready, least(run, length - ready),
            [&](int dy) { return within(y - dy, height) ? args.image.at(n, 0, y - dy, 0) + ready : nullptr; },
            newest + ready, [&](i64 i) INLINE_LAMBDA { prefetch_ahead(newest + ready + i); });
      across.blend(
          out + x, least(run, length - x), [&](int dx) { return middle + x - dx * channels; }, middle + x,
          [&](i64 i) INLINE_LAMBDA { prefetch_ahead(out + x + i); });
    }
  }
}

// Any strides.
INLINE void shift_row(const Args& args, i64 n, i64 y) {
  constexpr int BATCH = 64;  // channels, enough to fill the cache lines of an interleaved output
  for (i64 first = 0; first < args.image.c; first += BATCH) {
    const int count = least<i64>(BATCH, args.image.c - first);
    const T* sources[BATCH];
    Span spans[BATCH];
    for (int i = 0; i < count; ++i) {
      const Move move = args.move(first + i);
      sources[i] = args.image.at(n, first + i, y - move.dy, -move.dx);
      if (within(y - move.dy, args.image.h)) spans[i] = Span(move.dx, args.image.w);
    }
    for (i64 x = 0; x < args.image.w; ++x)
      for (int i = 0; i < count; ++i)
        *args.out.at(n, first + i, y, x) = spans[i].holds(x) ? sources[i][x * args.image.stride_x] : 0;
  }
}

KERNEL(const Args* shared, i64 first, i64 last) {
  const Args args = *shared;
  const auto packed = [](const auto& tensor) { return tensor.stride_c == 1 && tensor.stride_x == tensor.c; };
  const Offsets dxs(args, &Move::dx), dys(args, &Move::dy);
  if (packed(args.image) && packed(args.out) && greatest(dxs.count, dys.count) <= Offsets::MOST)
    return blend_rows(args, dxs, dys, first, last);
  for (i64 task = first; task < last; ++task) shift_row(args, task / args.image.h, task % args.image.h);
}

#endif
