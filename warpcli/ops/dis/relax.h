// Successive over-relaxation, of the pixels of one colour of a chessboard. Their neighbours are all of the other.
#include "dis/energy.h"

constexpr float OMEGA = 1.6f;

struct Args {
  Tensor<const float> equations;
  Tensor<float> flow;
  i64 colour;
  Extent extent;

  INLINE void at(int n, int y, int half) const {
    const Grid<const Equations> all(equations, n);
    const Grid<Vec> vectors(flow, n);
    const int x = 2 * half + (y + colour) % 2;
    if (x >= all.w) return;
    const Equations e = all(y, x);
    const Vec own = vectors(y, x);
    Vec rest = e.b - Vec{e.uu * own.u + e.uv * own.v, e.uv * own.u + e.vv * own.v};
    float ties = 1e-3f;  // so that even a frame of one pixel has a solution
    const auto tie = [&](int j, int i, float stiffness) {
      rest = rest + (vectors(j, i) - own) * stiffness, ties += stiffness;
    };
    if (x) tie(y, x - 1, all(y, x - 1).stiffness);
    if (y) tie(y - 1, x, all(y - 1, x).stiffness);
    if (x + 1 < all.w) tie(y, x + 1, e.stiffness);
    if (y + 1 < all.h) tie(y + 1, x, e.stiffness);
    const float uu = e.uu + ties, vv = e.vv + ties;
    const float determinant = greatest(e.uu * e.vv - e.uv * e.uv, 0.f) + ties * (e.uu + vv);
    vectors(y, x) = own + Vec{vv * rest.u - e.uv * rest.v, uu * rest.v - e.uv * rest.u} * (OMEGA / determinant);
  }
};

STAGE
