// The slice on a GPU, for the usual coarse grid. Each thread goes down its column of the tile, a run at a time.
#include "bilateral/cuda_tile.h"

struct Args : ForwardArgs { Tiling tiling; };

constexpr int STRIDE = THREADS / WIDTH * RUN;  // from a thread's run to its next

KERNEL(THREADS)(const Args args, const Origin origin) {
  extern __shared__ Quad memory[];
  const Tile tile(args, origin);
  if (tile.rows <= 0) return;
  const ImageColumn image(args.image, tile);
  const GuideColumn guide(args.guide, tile);
  const OutColumn out(args.out, tile);
  const Axis axis = Axes(args).z;

  Pack<T, INPUTS> pixels[RUN];
  G given[RUN] = {};
  const auto read = [&](int row) {
    EACH(p, RUN) {
      pixels[p] = image.read(least(row + p, tile.rows - 1));
      if (GUIDE_IS_GIVEN) given[p] = guide.read(least(row + p, tile.rows - 1))[0];
    }
  };
  int row = THREADS > WIDTH ? threadIdx.y * RUN : 0;
  read(row);  // these loads are in flight while the table is filled
  const Table<false> table(memory, axis.nodes, tile);
  table.fill(args.grid);
  __syncthreads();
  if (!tile.inside || row >= tile.rows) return;

  ROLLED for (;; read(row += STRIDE)) {
    const bool more = row + STRIDE < tile.rows;
    if (more) {  // neighbouring threads share the next run's rows among them
      const int later = least<int>(row + STRIDE + threadIdx.x % RUN, tile.rows - 1);
      image.touch(later);
      if (GUIDE_IS_GIVEN) guide.touch(later);
    }

    float values[RUN][INPUTS], guides[RUN];
    EACH(p, RUN) {
      EACH(i, INPUTS) values[p][i] = to_unit(pixels[p][i]);
      guides[p] = to_unit(given[p]);
    }
    if (!GUIDE_IS_GIVEN) own_guides<float>(args.guide.data, values, guides);

    Run in[INPUTS], sums[OUTPUTS] = {};
    EACH(i, INPUTS) in[i] = Run::of([&](int p) { return values[p][i]; });
    const Run depth = Run::of([&](int p) { return axis.position(guides[p]); });
    table.each_bin(row, depth, [&](float, const Run& weight, auto coefficient) {
      EACH(o, OUTPUTS) sums[o] += weight * output(o, coefficient, in);
    });

    EACH(p, RUN) if (row + p < tile.rows) out.write(row + p, [&](int o) { return from_unit<T>(sums[o][p]); });
    if (!more) break;
  }
}
