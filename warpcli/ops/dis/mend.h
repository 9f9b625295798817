// A pixel that is hidden in the other frame, or has left it, has no match. It takes its vector from the affine motion
// that best fits the trusted vectors about it: most of all the near ones, on a similar grey.
#include "include/stage.h"

// The samples lie on a spiral that turns by the golden angle, and widens from 1.5 pixels to about 220.
constexpr int SAMPLES = 128;
constexpr float GROWTH = 1.04f, COSINE = -0.73736888f, SINE = 0.67549029f;
constexpr float UNLIKE = 20;  // a sample whose grey is so many levels away counts half

struct Args {
  Tensor<const float> greys;
  Tensor<const float> trusted;
  Tensor<float> flow;
  Extent extent;

  INLINE void at(int n, int y, int x) const {
    const Grid<const Vec> known(trusted, n);
    const Grid<const float> grey(greys, n);
    if (known(y, x).is_known()) return;
    float total = 0, xx = 0, xy = 0, yy = 0, radius = 1.5f;
    Vec offsets{}, sum{}, along_x{}, along_y{}, direction{1, 0};
    for (int k = 0; k < SAMPLES; ++k, radius *= GROWTH) {
      direction = {COSINE * direction.u - SINE * direction.v, SINE * direction.u + COSINE * direction.v};
      const int dx = int(direction.u * radius), dy = int(direction.v * radius);
      if (!known.has(y + dy, x + dx)) continue;
      const Vec vector = known(y + dy, x + dx);
      if (!vector.is_known()) continue;
      const float weight = 1 / (radius * (1 + squared((grey(y + dy, x + dx) - grey(y, x)) * (1 / UNLIKE))));
      const Vec offset = place(dy, dx) * weight;
      total += weight, offsets = offsets + offset, xx += offset.u * dx, xy += offset.u * dy, yy += offset.v * dy;
      sum = sum + vector * weight, along_x = along_x + vector * offset.u, along_y = along_y + vector * offset.v;
    }
    if (total == 0) return;
    const Vec centre = offsets * (1 / total), mean = sum * (1 / total);
    const float ridge = 4 + 0.002f * centre.square();  // a slope from few samples, or from far away, is flattened
    xx = xx / total - centre.u * centre.u + ridge, yy = yy / total - centre.v * centre.v + ridge;
    xy = xy / total - centre.u * centre.v;
    along_x = along_x * (1 / total) - mean * centre.u, along_y = along_y * (1 / total) - mean * centre.v;
    const Vec lever = Vec{yy * centre.u - xy * centre.v, xx * centre.v - xy * centre.u} * (1 / (xx * yy - xy * xy));
    Grid<Vec>(flow, n)(y, x) = mean - along_x * lever.u - along_y * lever.v;
  }
};

STAGE
