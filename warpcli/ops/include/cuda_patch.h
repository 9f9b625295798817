// How the GPU kernels that follow a flow divide their work. A thread takes a patch: GROUP channels of ROWS
// pixels, one above the other. All of a patch's loads are in flight together, and its rows share taps through L1.
//
// Constants, beside those of the headers (ops/schedule.py gives them):
//   THREADS, ROWS, GROUP
//   BAND         the threads that lie side by side in a block; 0 for as many as a whole row needs
//   LANES        the threads that share a patch's pixels, each with another group
//   PACKED       a group's channels are one aligned word
//   RAGGED       the last group is short
//   INDEX        int where offsets within a sample allow it, else i64
//   STEP         the distance between pixels if the rows are dense, else 0
//   PAIRED_FLOW  u and v lie side by side, aligned
#pragma once
#include "include/cuda.h"
#include "include/footprint.h"

// A frame that hides how a plane's address was reached. An element's is then one multiply-add; left alone, the
// compiler first sums all the offsets in 64 bits, which takes four or five instructions for each load.
template <class E, int KNOWN_STEP = 0> struct Planes : Frame<E, KNOWN_STEP, INDEX> {
  using Frame<E, KNOWN_STEP, INDEX>::Frame;

  INLINE E* at(int c, int y, int x) const {
    E* plane = this->data + (KNOWN_STEP > 1 ? 0 : c * this->stride_c);
    asm("" : "+l"(plane));
    __builtin_assume(__isGlobal(plane));
    return plane + (y * this->stride_y + x * this->stride_x) + (KNOWN_STEP > 1 ? c : 0);
  }
};

template <class E> using ImageFrame = Planes<E, STEP>;
template <class E> using FlowFrame = Planes<E, PAIRED_FLOW ? 2 : 0>;
using Group = Pack<T, GROUP>;

// The lanes of a patch are neighbours where its channels are. Else they lie in different layers of the block's warps.
constexpr int NEIGHBOURS = PACKED ? LANES : 1, LAYERS = LANES / NEIGHBOURS, LAYER_THREADS = THREADS / LAYERS;

struct Patch {
  int x, top, lane;

  static INLINE Patch of_thread(const Origin& origin, int width) {
    const u32 band = BAND ? BAND : width * NEIGHBOURS, layer = LAYERS > 1 ? threadIdx.x / LAYER_THREADS : 0;
    const u32 thread = (BAND ? 0 : origin.block_y() * LAYER_THREADS) + threadIdx.x - layer * LAYER_THREADS;
    const u32 across = blockIdx.x * BAND + thread % band;
    const u32 down = (BAND ? origin.block_y() * (LAYER_THREADS / band) : 0) + thread / band;
    return {int(across / NEIGHBOURS), int(down * ROWS), int(across % NEIGHBOURS + layer)};
  }
};

// A sample's channels are cut into slabs of `depth`, each with its own blocks. Interleaved channels are one slab.
struct Slab {
  int n, first, end;

  INLINE Slab(u32 z, int channels, int depth) {
    const u32 slabs = STEP > 1 ? 1 : (u32(channels) + depth - 1) / depth;
    n = z / slabs, first = z % slabs * depth, end = least(first + depth, channels);
  }
};

// How many channels the group that starts at `first` has.
INLINE int group_size(int first, int channels) { return RAGGED ? least(channels - first, GROUP) : GROUP; }

// Gives the first lane of each patch the sums of what all its lanes hold. LANES is a power of two, and the whole
// block must call this, once.
template <int COUNT> INLINE void sum_over_lanes(Real (&values)[ROWS][COUNT]) {
  const auto each = [&](auto visit) {
    UNROLL for (int k = 0; k < ROWS * COUNT; ++k) visit(k, values[k / COUNT][k % COUNT]);
  };
  UNROLL for (int distance = NEIGHBOURS / 2; distance; distance /= 2)
    each([&](int, Real& value) { value += __shfl_xor_sync(WHOLE_WARP, value, distance); });
  if constexpr (LAYERS > 1) {
    __shared__ Real parts[ROWS * COUNT][THREADS];
    each([&](int k, Real value) { parts[k][threadIdx.x] = value; });
    __syncthreads();
    UNROLL for (int layer = 1; threadIdx.x < LAYER_THREADS && layer < LAYERS; ++layer)
      each([&](int k, Real& value) { value += parts[k][layer * LAYER_THREADS + threadIdx.x]; });
  }
}

// AGAIN says that other threads will read the same vector.
template <bool AGAIN = false> INLINE Vector load_flow(const FlowFrame<const Real>& flow, int y, int x) {
  const auto part = [&](int c) { return AGAIN ? load<Real>(flow.at(c, y, x)) : load_once<Real>(flow.at(c, y, x)); };
  if constexpr (PAIRED_FLOW) return AGAIN ? load<Vector>(flow.at(0, y, x)) : load_once<Vector>(flow.at(0, y, x));
  else return {part(0), part(1)};
}

INLINE void store_flow(const FlowFrame<Real>& flow, int y, int x, Vector vector) {
  if constexpr (PAIRED_FLOW) store(flow.at(0, y, x), vector);
  else *flow.at(0, y, x) = vector.u, *flow.at(1, y, x) = vector.v;
}

// In these two, the frame starts at the group's first channel. Past `size`, a load repeats the last one.
template <class E, int KNOWN_STEP>
INLINE Pack<E, GROUP> load_group(const Planes<const E, KNOWN_STEP>& image, int size, int y, int x) {
  if constexpr (PACKED) {
    return load<Pack<E, GROUP>>(image.at(0, y, x));
  } else {
    Pack<E, GROUP> group;
    UNROLL for (int c = 0; c < GROUP; ++c) group[c] = load<E>(image.at(least(c, size - 1), y, x));
    return group;
  }
}

template <class E> INLINE void store_group(const ImageFrame<E>& image, int size, int y, int x, Pack<E, GROUP> group) {
  if constexpr (PACKED) {
    store(image.at(0, y, x), group);
  } else {
    UNROLL for (int c = 0; c < GROUP; ++c)
      if (c < size) store(image.at(c, y, x), group[c]);
  }
}

// A group at each tap of a footprint.
template <class E> struct Taps {
  Pack<E, GROUP> groups[TAPS][TAPS];

  INLINE Taps(const ImageFrame<const E>& image, int size, const Footprint& at) {
    UNROLL for (int j = 0; j < TAPS; ++j)
      UNROLL for (int i = 0; i < TAPS; ++i) groups[j][i] = load_group(image, size, at.y.index[j], at.x.index[i]);
  }
  INLINE auto of(int c) const { return [this, c](int j, int i) { return groups[j][i][c]; }; }
  INLINE auto widened(int c) const { return [this, c](int j, int i) { return widen(groups[j][i][c]); }; }
};

// How far ahead of a thread are those that start a few microseconds after it.
struct Lead { i64 slabs, rows; };

// A thread must wait for the flow before it knows what else to load, so memory would stand idle much of the time.
// Each thread therefore brings a later thread's patch into L2. That one's flow will lead elsewhere, but what is
// fetched in vain for it serves its neighbours.
class LaterPatch {
 public:
  int z;

  INLINE LaterPatch(Lead lead, int block_z, Patch patch, int height) : x(patch.x), height(height) {
    const bool wraps = patch.top + int(lead.rows) >= height;
    z = block_z + int(lead.slabs) + wraps, top = patch.top + int(lead.rows) - wraps * height;
  }

  template <class Image> INLINE void fetch_group(const Image& image, int first, int channels) const {
    constexpr int PLANES = STEP > 1 ? 1 : GROUP;
    fetch<PLANES, 32 * PLANES / (GROUP * sizeof(*image.data))>(image, first, channels);
  }

  INLINE void fetch_flow(const FlowFrame<const Real>& flow) const {
    constexpr int PLANES = PAIRED_FLOW ? 1 : 2;
    fetch<PLANES, 32 * PLANES * NEIGHBOURS / sizeof(Vector)>(flow, 0, 2);
  }

 private:
  int x, top, height;

  // The SHARERS threads whose patches lie in the same sectors of 32 bytes take turns at the rows and the planes.
  template <u32 PLANES, u32 SHARERS, class Image> INLINE void fetch(const Image& image, int first, int end) const {
    constexpr u32 TURNS = SHARERS ? SHARERS : 1;
    UNROLL for (u32 done = 0; done < PLANES * ROWS; done += TURNS) {
      const u32 turn = done + threadIdx.x % TURNS;
      const int c = first + turn / ROWS, y = top + turn % ROWS;
      if (turn < PLANES * ROWS && c < end && y < height) prefetch(image.at(c, y, x));
    }
  }
};
