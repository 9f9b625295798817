// The conversion on a GPU: a thread to a place in the output's planes.
//
// Constants, beside those of the header: BLOCK_X, BLOCK_Y.
#include "include/cuda.h"
#include "yuv/filtering.h"

// With the phase as a constant, the weights are too.
template <class Input> INLINE float filter(const Filter filter, int i, Input input) {
  return i % filter.phases ? filter.at(i / filter.phases, 1, input) : filter.at(i / filter.phases, 0, input);
}

template <bool FROM_CHROMA, bool TO_CHROMA> INLINE float sample(const Tensor<const FROM>& plane, int y, int x) {
  constexpr Filter down = along_y<FROM_CHROMA, TO_CHROMA>(), across = along_x<FROM_CHROMA, TO_CHROMA>();
  const int width = plane.w, height = plane.h;
  return filter(across, x, [=](int column) {
    return filter(down, y, [=](int row) {
      return *plane.at(0, 0, clamp(row, 0, height - 1), clamp(column, 0, width - 1));
    });
  });
}

template <int FIRST, int LAST> INLINE void convert(const Args& args, int y, int x) {
  constexpr bool CHROMA = FIRST > 0;
  if (x >= args.out[FIRST].w || y >= args.out[FIRST].h) return;
  const float a = sample<false, CHROMA>(args.in[0], y, x), b = sample<true, CHROMA>(args.in[1], y, x),
              c = sample<true, CHROMA>(args.in[2], y, x);
  UNROLL for (int plane = FIRST; plane < LAST; ++plane)
    *args.out[plane].at(0, 0, y, x) = args.matrix.data->row(plane, a, b, c);
}

KERNEL(BLOCK_X * BLOCK_Y)(const Args args, const Origin origin) {
  const int x = blockIdx.x * BLOCK_X + threadIdx.x, y = origin.block_y() * BLOCK_Y + threadIdx.y;
  convert<0, 1>(args, y, x);
  convert<1, 3>(args, y, x);
}
