// Makes the splat's shortcuts: a thread to each channel of each stretch.
//
// Constants, beside those of the headers: BLOCK_X, BLOCK_Y.
#include "include/cuda.h"
#include "splatting/shortcuts.h"

KERNEL(BLOCK_X * BLOCK_Y)(const ForwardArgs args, const Origin origin) {
  const int width = args.out.w, height = args.out.h, channels = args.out.c, n = origin.block_z();
  const int c = origin.block_y() * BLOCK_Y + threadIdx.y;
  const u32 relay = relay_of(blockIdx.x * BLOCK_X + threadIdx.x);
  if (relay >= u32(width * height) || c >= channels + NORMALISED) return;
  const Frame<const Real, 0> flow(args.flow, n), weights(args.weight, n);
  const auto vector_of = [&](int pixel) -> Vector { return {*flow.at(0, 0, pixel), *flow.at(1, 0, pixel)}; };

  // Most relays head their lists, and the gather takes a head as it does any pixel.
  const int* head = args.landing(n, relay / width, relay % width, vector_of(relay));
  if (!head || *head == relay) return;
  const u32 cell = head - args.head(n, 0, 0), row = cell / (width + 1), column = cell % (width + 1);

  Real sums[2][2] = {};
  int pixel = relay;
  do {
    const Vector vector = vector_of(pixel);
    const Shares down(vector.v, row, height), across(vector.u, column, width);
    const Real mass = WEIGHTED ? mass_of(*weights.at(0, 0, pixel)) : 1;
    const Real value = c < channels ? widen(*args.image.at(n, c, 0, pixel)) : 1;
    UNROLL for (int j = 0; j < 2; ++j)
      UNROLL for (int i = 0; i < 2; ++i) sums[j][i] = add_tap(sums[j][i], weigh(down[j] * across[i], mass), value);
    pixel = *args.link(n, pixel);
  } while (pixel > END);

  const Shortcut shortcut(args, n, relay);
  if (c == 0) shortcut.next() = pixel;
  UNROLL for (int j = 0; j < 2; ++j)
    UNROLL for (int i = 0; i < 2; ++i) shortcut.sum(c, j, i) = sums[j][i];
}
