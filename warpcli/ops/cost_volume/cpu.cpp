// The correlation on a CPU. A vector of pixels goes through the channels, with a sum for each of SPAN steps across.
//
// Constants, beside those of the headers: SPAN.
#include "cost_volume/cpu_rows.h"

KERNEL(const Args<ForwardTensors>* shared, i64 begin, i64 end) {
  const auto args = *shared;
  const int channels = args.first.c, radius = args.radius, side = 2 * radius + 1, dilation = args.dilation;
  const int steps = round_up(side, SPAN), pitch = round_up(args.strip, LANES);
  const Real scale = Real(1) / channels;
  Neighbourhood around(channels, ceil_div(args.first.h, dilation), pitch + steps - 1, radius);
  const Buffer<Real> centre(i64(channels) * pitch), costs(steps * pitch);

  for (i64 number = begin; number < end; ++number) {
    const Task task(number, args.first, dilation, args.strip);
    const Lattice first(args.first, task.phase, dilation), second(args.second, task.phase, dilation);
    const Lattice out(args.out, task.phase, dilation);
    if (!out.has(task.y, task.x)) continue;
    const int width = least<int>(args.strip, out.w - task.x);
    around.move_to(task, second);
    for (i64 c = 0; c < channels; ++c) read_row(first, c, task.y, task.x, width, &centre[c * pitch]);

    for (int dy = 0; dy < side; ++dy) {
      const Real* row = around.row(task.y + dy - radius);
      for (int x = 0; x < width; x += LANES)
        for (int dx = 0; dx < side; dx += SPAN) {
          Reals sums[SPAN] = {};
          for (i64 c = 0; c < channels; ++c) {
            const Reals feature = load<Reals>(&centre[c * pitch + x]);
            UNROLL for (int i = 0; i < SPAN; ++i) sums[i] += feature * load<Reals>(row + c * around.pitch + x + dx + i);
          }
          UNROLL for (int i = 0; i < SPAN; ++i) store(&costs[(dx + i) * pitch + x], sums[i] * scale);
        }
      for (int dx = 0; dx < side; ++dx) write_row(out, dy * side + dx, task.y, task.x, width, &costs[dx * pitch]);
    }
  }
}
