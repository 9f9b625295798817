// Makes the splat's lists on a GPU, in two launches: the first empties them, and the second fills them.
//
// Constants, beside those of the headers: RELAYS, whether the gather will take shortcuts.
#include "include/cuda_patch.h"
#include "splatting/shortcuts.h"

KERNEL(THREADS)(const ForwardArgs args, const Origin origin) {
  const int width = args.out.w, height = args.out.h, n = origin.block_z();
  if (args.phase == Phase::clear) {
    // The grid was made for the pixels' patches, so each thread takes several cells.
    const i64 cells = args.lists.h * args.lists.w, threads = i64(gridDim.x) * gridDim.y * THREADS;
    for (i64 cell = (i64(blockIdx.y) * gridDim.x + blockIdx.x) * THREADS + threadIdx.x; cell < cells; cell += threads)
      args.head(n, 0, 0)[cell] = END;
    return;
  }
  const Patch patch = Patch::of_thread(origin, width);
  const int x = patch.x, top = patch.top;
  if (x >= width) return;
  Vector vectors[ROWS];
  int next[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) vectors[r] = load_flow({args.flow, n}, least(top + r, height - 1), x);
  UNROLL for (int r = 0; r < ROWS; ++r) {
    int* head = top + r < height ? args.landing(n, top + r, x, vectors[r]) : nullptr;
    next[r] = head ? atomicExch(head, (top + r) * width + x) : END;
  }
  UNROLL for (int r = 0; r < ROWS; ++r)
    if (top + r < height) *args.link(n, (top + r) * width + x) = RELAYS ? link_to(next[r]) : next[r];
}
