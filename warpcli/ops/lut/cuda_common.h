// One colour through a LUT, on a GPU.
#pragma once
#include "include/stage.h"
#include "lut/lookup.h"

INLINE void look_up(const Lut& lut, const float (&in)[3], float (&out)[3]) {
  UNROLL for (int c = 0; c < 3; ++c) out[c] = lut.curve(c, in[c]);
  if (HAS_CUBE) {
    const Tetrahedron about = lut.locate(out[0], out[1], out[2]);
    UNROLL for (int i = 0; i < 4; ++i) {
      const auto entry = load<Pack<float, 4>>(lut.entries + about.corners[i]);
      UNROLL for (int c = 0; c < 3; ++c) out[c] = (i ? out[c] : 0) + about.weights[i] * entry[c];
    }
  }
  UNROLL for (int c = 0; c < 3; ++c) out[c] = lut.blend(in[c], out[c]);
}
