// The shift on a GPU, as a gather: the zeros are written in the same pass, with no memset. A thread
// fills WORDS words of the output, each of GROUP elements along the output's innermost axis.
//
// Constants, beside those of the header:
//   THREADS, WORDS, GROUP
//   INTERLEAVED  the output's innermost axis is the channels, not x
//   PLANAR       it is x, in the image too
//   INDEX        int where offsets within a sample allow it, else i64
#include "channel_shift/shifting.h"
#include "include/cuda.h"

using Count = Either<same<INDEX, int>, u32, u64>;
using Group = Pack<T, GROUP>;

KERNEL(THREADS)(const Args args, const Origin origin) {
  const int width = args.image.w, height = args.image.h, channels = args.image.c;
  const Frame<const T, PLANAR, INDEX> image(args.image, origin.block_z());
  const Frame<T, PLANAR, INDEX> out(args.out, origin.block_z());
  const Count inner = (INTERLEAVED ? channels : width) / GROUP, middle = INTERLEAVED ? width : height;

  Group groups[WORDS];
  T* addresses[WORDS];
  UNROLL for (int w = 0; w < WORDS; ++w) {
    const Count word = (Count(blockIdx.x) * WORDS + w) * THREADS + threadIdx.x, line = word / inner;
    const int first = word % inner * GROUP, second = line % middle, third = line / middle;
    const int c = INTERLEAVED ? first : third, y = INTERLEAVED ? third : second, x = INTERLEAVED ? second : first;
    addresses[w] = c < channels && y < height ? out.at(c, y, x) : nullptr;
    if constexpr (INTERLEAVED) {
      UNROLL for (int i = 0; i < GROUP; ++i) {
        const Move move = args.move(c + i);
        const int row = y - move.dy, column = x - move.dx;
        groups[w][i] = within(row, height) && within(column, width) ? load<T>(image.at(c + i, row, column)) : 0;
      }
    } else {
      const int channel = least(c, channels - 1);
      const Move move = args.move(channel);
      const int row = y - move.dy, column = x - move.dx, columns = within(row, height) ? width : 0;
      const T* source = image.at(channel, row, column);
      UNROLL for (int i = 0; i < GROUP; ++i)
        groups[w][i] = within(column + i, columns) ? load<T>(source + i * image.stride_x) : 0;
    }
  }
  UNROLL for (int w = 0; w < WORDS; ++w)
    if (addresses[w]) store(addresses[w], groups[w]);
}
