// The shift on a GPU, for planes and any other strides, as a gather: the zeros are written in the same pass,
// with no memset. A thread fills WORDS words of the output, each of GROUP elements. It finds their sources
// once, and moves them in SAMPLES samples.
//
// Constants, beside those of the header:
//   THREADS, WORDS, GROUP, SAMPLES
//   PLANAR     the rows of both tensors are dense
//   STRADDLES  a word may run on into the next row or plane, since the whole sample is dense
//   INDEX      int where offsets within a sample allow it, else i64
#include "channel_shift/shifting.h"
#include "include/cuda.h"

using Count = Either<same<INDEX, int>, u32, u64>;
using Group = Pack<T, GROUP>;

KERNEL(THREADS)(const Args args, const Origin origin) {
  const int width = args.image.w, height = args.image.h, channels = args.image.c;
  const i64 first_sample = i64(origin.block_z()) * SAMPLES;
  const auto exists = [&](int sample) { return sample == 0 || first_sample + sample < args.image.n; };
  const Frame<const T, PLANAR, INDEX> image(args.image, first_sample);
  const Frame<T, PLANAR, INDEX> out(args.out, first_sample);

  Group groups[WORDS][SAMPLES];
  T* addresses[WORDS];
  UNROLL for (int w = 0; w < WORDS; ++w) {
    const Count element = ((Count(blockIdx.x) * WORDS + w) * THREADS + threadIdx.x) * GROUP, line = element / width;
    int x = element % width, y = line % height, c = line / height;
    addresses[w] = c < channels ? out.at(c, y, x) : nullptr;
    c = least(c, channels - 1);
    Move move = args.move(c);
    UNROLL for (int i = 0; i < GROUP; ++i, ++x) {
      if (STRADDLES && x == width) {
        x = 0;
        if (++y == height) y = 0, c = least(c + 1, channels - 1), move = args.move(c);
      }
      const int row = y - move.dy, column = x - move.dx, columns = within(row, height) ? width : 0;
      const T* source = STRADDLES ? image.at(c, row, column) : image.at(c, row, column - i) + i * image.stride_x;
      UNROLL for (int s = 0; s < SAMPLES; ++s)
        groups[w][s][i] = within(column, columns) && exists(s) ? load<T>(source + s * args.image.stride_n) : 0;
    }
  }
  UNROLL for (int w = 0; w < WORDS; ++w)
    UNROLL for (int s = 0; s < SAMPLES; ++s)
      if (addresses[w] && exists(s)) store(addresses[w] + s * args.out.stride_n, groups[w][s]);
}
