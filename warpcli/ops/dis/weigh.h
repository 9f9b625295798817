// Holds psi's weights still at the present flow, which makes the refinement's equations linear.
#include "dis/energy.h"

constexpr float EDGE = 30;  // across a step of so many levels of grey, the flow is half as stiff

struct Args {
  Tensor<const float> greys;
  Tensor<const float> constraints, flow;
  Tensor<float> equations;
  Extent extent;

  INLINE void at(int n, int y, int x) const {
    const Constraints c = Grid<const Constraints>(constraints, n)(y, x);
    const Grid<const Vec> vectors(flow, n);
    const Grid<const float> grey(greys, n);
    const Vec own = vectors(y, x);
    const float roughness = (vectors.clamped(y, x + 1) - own).square() + (vectors.clamped(y + 1, x) - own).square();
    const float edge = root(Vec{grey.clamped(y, x + 1) - grey(y, x), grey.clamped(y + 1, x) - grey(y, x)}.square());
    const float gradient = GRADIENT / root(squared(c.along_x.error(own)) + squared(c.along_y.error(own)) + EPSILON);
    Equations e{0, 0, 0, {}, SMOOTHNESS / (root(roughness + EPSILON) * (1 + edge / EDGE))};
    e.add(c.brightness, BRIGHTNESS / root(squared(c.brightness.error(own)) + EPSILON));
    e.add(c.along_x, gradient), e.add(c.along_y, gradient);
    Grid<Equations>(equations, n)(y, x) = e;
  }
};

STAGE
