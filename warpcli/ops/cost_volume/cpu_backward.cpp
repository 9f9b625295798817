// The correlation's gradients on a CPU. A vector of pixels goes through the displacements, with a sum for each of
// GROUP channels. All of d_first's tasks come before d_second's.
#include "cost_volume/cpu_rows.h"

constexpr int GROUP = 8;

KERNEL(const Args<BackwardTensors>* shared, i64 begin, i64 end) {
  const auto args = *shared;
  const int channels = args.first.c, radius = args.radius, side = 2 * radius + 1, dilation = args.dilation;
  const int pitch = round_up(args.strip, LANES), last = side * side - 1;
  const Real scale = Real(1) / channels;
  Neighbourhood around(round_up(channels, GROUP), ceil_div(args.first.h, dilation), pitch + side - 1, radius);
  const Buffer<Real> weights(side * side * pitch), results(GROUP * pitch);

  for (i64 number = begin; number < end; ++number) {
    Task task(number, args.first, dilation, args.strip);
    const bool mirrored = task.phase.n >= args.first.n || !args.d_first.data;
    task.phase.n %= args.first.n;
    const Lattice other(mirrored ? args.first : args.second, task.phase, dilation);
    const Lattice grad(args.grad, task.phase, dilation);
    const Lattice out(mirrored ? args.d_second : args.d_first, task.phase, dilation);
    if (!out.has(task.y, task.x)) continue;
    const int width = least<int>(args.strip, out.w - task.x);
    around.move_to(task, other);
    for (int d = 0; d <= last; ++d) {
      const int y = task.y + d / side - radius, x = task.x + d % side - radius;
      if (mirrored) read_row(grad, last - d, y, x, width, &weights[d * pitch]);
      else read_row(grad, d, task.y, task.x, width, &weights[d * pitch]);
    }

    for (int c = 0; c < channels; c += GROUP) {
      for (int x = 0; x < width; x += LANES) {
        Reals sums[GROUP] = {};
        for (int dy = 0; dy < side; ++dy) {
          const Real* row = around.row(task.y + dy - radius) + c * around.pitch + x;
          for (int dx = 0; dx < side; ++dx) {
            const Reals weight = load<Reals>(&weights[(dy * side + dx) * pitch + x]);
            UNROLL for (int i = 0; i < GROUP; ++i) sums[i] += weight * load<Reals>(row + i * around.pitch + dx);
          }
        }
        UNROLL for (int i = 0; i < GROUP; ++i) store(&results[i * pitch + x], sums[i] * scale);
      }
      for (int i = 0; i < least(GROUP, channels - c); ++i)
        write_row(out, c + i, task.y, task.x, width, &results[i * pitch]);
    }
  }
}
