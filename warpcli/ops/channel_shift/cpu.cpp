// The shift on a CPU.
//
// Constants, beside those of the header:
//   PLANAR  both tensors have dense rows in each channel, and a task is one plane; else it is one row
#include "channel_shift/shifting.h"
#include "include/cpu.h"

// The positions along an axis whose source is inside the image.
struct Span {
  i64 first, last;
  INLINE Span(i64 offset = 0, i64 size = 0) : first(greatest(offset, 0ll)), last(size + least(offset, 0ll)) {}
  INLINE bool holds(i64 position) const { return position >= first && position < last; }
};

INLINE void shift_plane(const Args& args, i64 n, i64 c) {
  const i64 width = args.image.w;
  const Move move = args.move(c);
  const Span columns(move.dx, width), rows(move.dy, columns.first < columns.last ? args.image.h : 0);
  const auto copy = [&](i64 y, i64 count) {
    __builtin_memcpy(args.out.at(n, c, y, columns.first), args.image.at(n, c, y - move.dy, columns.first - move.dx),
                     count * sizeof(T));
  };
  // In dense planes a shift is one long copy, after which the columns that wrapped round are cleared.
  const bool dense = args.image.stride_y == width && args.out.stride_y == width;
  const i64 rows_per_copy = dense ? greatest(i64(16384 / sizeof(T)) / width, 1ll) : 1;
  for (i64 y = 0, next_copy = rows.first; y < args.image.h; ++y) {
    T* row = args.out.at(n, c, y, 0);
    if (!rows.holds(y)) {
      __builtin_memset(row, 0, width * sizeof(T));
      continue;
    }
    if (y == next_copy) {
      next_copy = least(y + rows_per_copy, rows.last);
      copy(y, (next_copy - y - 1) * width + columns.last - columns.first);
    }
    T* gap = move.dx > 0 ? row : row + columns.last;
    const i64 gap_length = width - (columns.last - columns.first);
    if (gap_length == 1) *gap = 0;  // the usual case, which is not worth a call
    else if (gap_length) __builtin_memset(gap, 0, gap_length * sizeof(T));
  }
}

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
  for (i64 task = first; task < last; ++task)
    if (PLANAR) shift_plane(args, task / args.image.c, task % args.image.c);
    else shift_row(args, task / args.image.h, task % args.image.h);
}
