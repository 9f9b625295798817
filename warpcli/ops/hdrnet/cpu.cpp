// HDRNet's network on a CPU, from the view to the grid, in one task. Every layer is a convolution.
//
// Constants:
//   UNIT  the channels of the first layer
//   BINS  the grid's depth
#include "include/cpu.h"
#include "include/widest.h"

constexpr int LANES = WIDEST_VECTOR / sizeof(float);
typedef float Floats __attribute__((vector_size(4 * LANES)));

constexpr int VIEW_SIDE = 256, GRID_SIDE = 16, WIDTH = 8 * UNIT, GRID_CHANNELS = 12 * BINS;

struct Args {
  Tensor<const float> view;     // 1,3,256,256, dense and interleaved
  Tensor<const float> weights;  // as __init__.py packs them
  Tensor<float> grid;           // 1,12*BINS,16,16
};

// Features with their channels side by side, inside a border of zeros.
template <int SIDE, int CHANNELS> struct Map {
  const Buffer<float> values{(SIDE + 2) * (SIDE + 2) * CHANNELS};
  INLINE float* at(int y, int x) const { return &values[((y + 1) * (SIDE + 2) + x + 1) * CHANNELS]; }
};

// Output (y, x) reads a SIZE x SIZE patch from (STRIDE * y + FIRST, STRIDE * x + FIRST). Moves `weights` past its own.
template <int SIZE, int STRIDE, int FIRST, int IN_SIDE, int IN, int SIDE, int OUT>
void convolve(const float*& weights, const Map<IN_SIDE, IN>& in, const Map<SIDE, OUT>& out, bool rectify = true) {
  constexpr int PADDED = (OUT + 15) / 16 * 16, PIXELS = SIDE < 8 ? SIDE : 8;  // each weight is loaded once for these
  const float *matrix = weights, *bias = matrix + SIZE * SIZE * IN * PADDED;
  weights = bias + PADDED;
  for (int o = 0; o < OUT; o += LANES)
    for (int y = 0; y < SIDE; ++y)
      for (int x = 0; x < SIDE; x += PIXELS) {
        Floats sums[PIXELS];
        UNROLL for (int p = 0; p < PIXELS; ++p) sums[p] = load<Floats>(bias + o);
        for (int row = 0; row < SIZE; ++row) {
          const float* patch = in.at(STRIDE * y + FIRST + row, STRIDE * x + FIRST);
          for (int k = 0; k < SIZE * IN; ++k) {
            const Floats weight = load<Floats>(matrix + (row * SIZE * IN + k) * PADDED + o);
            UNROLL for (int p = 0; p < PIXELS; ++p) sums[p] += patch[p * STRIDE * IN + k] * weight;
          }
        }
        UNROLL for (int p = 0; p < PIXELS; ++p) {
          const Floats result = rectify ? greatest(sums[p], Floats{}) : sums[p];
          const int count = OUT % LANES ? least(LANES, OUT - o) : LANES;
          __builtin_memcpy(out.at(y, x + p) + o, &result, sizeof(float) * count);
        }
      }
}

KERNEL(const Args* args, i64, i64) {
  const float* weights = args->weights.data;
  const auto halve = [&](const auto& in, const auto& out) { convolve<3, 2, 0>(weights, in, out); };

  const Map<VIEW_SIDE, 3> view;
  for (int y = 0; y < VIEW_SIDE; ++y)
    __builtin_memcpy(view.at(y, 0), args->view.at(0, 0, y, 0), VIEW_SIDE * 3 * sizeof(float));
  const Map<128, UNIT> splat0;
  const Map<64, 2 * UNIT> splat1;
  const Map<32, 4 * UNIT> splat2;
  const Map<GRID_SIDE, WIDTH> features, hidden, local;
  halve(view, splat0), halve(splat0, splat1), halve(splat1, splat2), halve(splat2, features);
  convolve<3, 1, -1>(weights, features, hidden);
  convolve<3, 1, -1>(weights, hidden, local, false);

  const Map<8, WIDTH> global0;
  const Map<4, WIDTH> global1;
  const Map<1, 4 * WIDTH> dense0;
  const Map<1, 2 * WIDTH> dense1;
  const Map<1, WIDTH> scene;
  halve(features, global0), halve(global0, global1);
  convolve<4, 1, 0>(weights, global1, dense0);
  convolve<1, 1, 0>(weights, dense0, dense1);
  convolve<1, 1, 0>(weights, dense1, scene, false);

  const Map<GRID_SIDE, GRID_CHANNELS> grid;
  for (int y = 0; y < GRID_SIDE; ++y)
    for (int x = 0; x < GRID_SIDE; ++x)
      for (int c = 0; c < WIDTH; ++c) hidden.at(y, x)[c] = greatest(local.at(y, x)[c] + scene.at(0, 0)[c], 0.f);
  convolve<1, 1, 0>(weights, hidden, grid, false);
  for (int c = 0; c < GRID_CHANNELS; ++c)
    for (int y = 0; y < GRID_SIDE; ++y)
      for (int x = 0; x < GRID_SIDE; ++x) *args->grid.at(0, c, y, x) = grid.at(y, x)[c];
}
