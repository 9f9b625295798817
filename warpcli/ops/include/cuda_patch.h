// How the GPU kernels that follow a flow divide their work. A thread takes a patch: GROUP channels of
// ROWS x COLUMNS pixels. All of a patch's loads are in flight together, and its rows share taps through L1.
//
// Constants, beside those of the headers (ops/schedule.py chooses them):
//   BORDER, THREADS, ROWS, COLUMNS, GROUP
//   BAND         the threads that lie side by side in a block; 0 for as many as a whole row needs
//   LANES        the neighbouring threads that share a patch's pixels, each with another group
//   PACKED       a group's channels are one aligned word
//   RAGGED       the last group is short
//   INDEX        int where offsets within a sample allow it, else i64
//   STEP         the distance between pixels if the rows are dense, else 0
//   PAIRED_FLOW  u and v lie side by side, aligned
#pragma once
#include "include/cuda.h"
#include "include/footprint.h"

template <class E> using ImageFrame = Frame<E, STEP, INDEX>;
template <class E> using FlowFrame = Frame<E, PAIRED_FLOW ? 2 : 0, INDEX>;
using Group = Pack<T, GROUP>;

struct Patch {
  int x, top, lane;

  INLINE Patch(const Origin& origin, int width) {
    u32 across, down;
    if constexpr (BAND > 0) {
      across = blockIdx.x * BAND + threadIdx.x % BAND, down = origin.block_y() * (THREADS / BAND) + threadIdx.x / BAND;
    } else {
      const u32 thread = origin.block_y() * THREADS + threadIdx.x, band = (u32(width) + COLUMNS - 1) / COLUMNS * LANES;
      across = thread % band, down = thread / band;
    }
    x = across / LANES * COLUMNS, top = down * ROWS, lane = across % LANES;
  }
};

// A sample's channels are cut into slabs of `depth`, each with its own blocks.
struct Slab {
  int n, first, end;

  INLINE Slab(u32 z, int channels, int depth) {
    const u32 slabs = STEP > 1 ? 1 : (u32(channels) + depth - 1) / depth;
    n = z / slabs, first = z % slabs * depth, end = least(first + depth, channels);
  }
};

// How many channels the group that starts at `first` has.
INLINE int group_size(int first, int channels) { return RAGGED ? least(channels - first, GROUP) : GROUP; }

// The sum of what the lanes of a patch hold. LANES is a power of two, and the whole warp must call this.
INLINE Real sum_over_lanes(Real value) {
  UNROLL for (int distance = LANES / 2; distance; distance /= 2) value += __shfl_xor_sync(WHOLE_WARP, value, distance);
  return value;
}

template <bool AGAIN = false> INLINE Vector load_flow(const FlowFrame<const Real>& flow, int y, int x) {
  const auto component = [&](int c) { return AGAIN ? load<Real>(flow.at(c, y, x)) : load_once<Real>(flow.at(c, y, x)); };
  if constexpr (PAIRED_FLOW) return AGAIN ? load<Vector>(flow.at(0, y, x)) : load_once<Vector>(flow.at(0, y, x));
  else return {component(0), component(1)};
}

INLINE void store_flow(const FlowFrame<Real>& flow, int y, int x, Vector vector) {
  if constexpr (PAIRED_FLOW) store(flow.at(0, y, x), vector);
  else *flow.at(0, y, x) = vector.u, *flow.at(1, y, x) = vector.v;
}

// One word with AS_WORD, else channel by channel. Past `size`, the last channel repeats.
template <bool AS_WORD = PACKED, class Image>
INLINE Group load_group(const Image& image, int first, int size, int y, int x) {
  if constexpr (AS_WORD) {
    return load<Group>(image.at(first, y, x));
  } else {
    Group group;
    UNROLL for (int c = 0; c < GROUP; ++c) group[c] = load<T>(image.at(first + least(c, size - 1), y, x));
    return group;
  }
}

INLINE void store_group(const ImageFrame<T>& image, int first, int size, int y, int x, Group group) {
  if constexpr (PACKED) {
    store(image.at(first, y, x), group);
  } else {
    UNROLL for (int c = 0; c < GROUP; ++c)
      if (c < size) store(image.at(first + c, y, x), group[c]);
  }
}

// A group at each tap of a footprint.
struct Taps {
  Group groups[TAPS][TAPS];

  INLINE Taps(const ImageFrame<const T>& image, int size, const Footprint& at) {
    UNROLL for (int j = 0; j < TAPS; ++j)
      UNROLL for (int i = 0; i < TAPS; ++i) groups[j][i] = load_group(image, 0, size, at.y.index[j], at.x.index[i]);
  }
  INLINE auto of(int c) const { return [this, c](int j, int i) { return groups[j][i][c]; }; }
};

// Position::of without `cvt`, for float32 and sides under 2^21. Flow that is unknown, or past 2^22, gives a
// `whole` far outside the frame.
INLINE Position near_position(int pixel, float flow) {
  constexpr float SIGNED_BIAS = 1.5f * INTEGER_BIAS;
  const float biased = __fadd_rd(flow, SIGNED_BIAS);
  return {int(u32(pixel) + bit_cast<u32>(biased) - bit_cast<u32>(SIGNED_BIAS)), flow - (biased - SIGNED_BIAS)};
}

// Calls `use(footprints)` for a column of pixels. With SHORTCUT it is compiled twice, and a warp whose taps are
// all inside the image takes a copy that has no border rules, and half the addresses.
template <class Use>
INLINE void with_footprints(int x, int top, const Vector (&vectors)[ROWS], int width, int height, Use use) {
  Footprint footprints[ROWS];
  if constexpr (SHORTCUT) {
    bool inside = true;
    UNROLL for (int r = 0; r < ROWS; ++r) {
      const Position across = near_position(x, vectors[r].u), down = near_position(top + r, vectors[r].v);
      inside &= within(across.whole, width - 1) & within(down.whole, height - 1);
      footprints[r] = Footprint::inside(across, down);
    }
    if (__all_sync(__activemask(), inside)) return use(footprints);
  }
  UNROLL for (int r = 0; r < ROWS; ++r)
    footprints[r] = Footprint::of(x, top + r, vectors[r], width, height, Border::BORDER);
  use(footprints);
}

// A thread must wait for the flow before it knows what else to load, so memory would stand idle much of the
// time. Each thread therefore fetches into L2 the patch of one that starts a few microseconds later. The flow
// leads elsewhere, but what one thread fetches in vain serves its neighbours.
struct Lead {
  i64 slabs, rows;

  struct Later { int z, top; };
  INLINE Later after(int z, int top, int height) const {
    const bool wraps = top + int(rows) >= height;
    return {z + int(slabs) + wraps, top + int(rows) - wraps * height};
  }
};

// Neighbouring threads, whose patches lie in the same sectors, take turns at the rows and the planes.
template <int COUNT, bool SIDE_BY_SIDE, int SHARERS = 1, class Image>
INLINE void prefetch_patch(const Image& image, int first, int size, int top, int x, int height) {
  constexpr u32 PLANES = SIDE_BY_SIDE ? 1 : COUNT, BYTES = sizeof(*image.data) * COUNT / PLANES * COLUMNS;
  constexpr u32 TURNS = BYTES >= 32 * SHARERS ? 1 : 32 * SHARERS / BYTES;
  UNROLL for (u32 done = 0; done < ROWS * PLANES; done += TURNS) {
    const int turn = done + threadIdx.x % TURNS, c = turn / u32(ROWS), y = top + turn % u32(ROWS);
    if (c < (SIDE_BY_SIDE ? 1 : size) && y < height) prefetch(image.at(first + c, y, x));
  }
}
