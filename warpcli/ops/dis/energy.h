// The variational refinement minimises, over all pixels,
//
//     BRIGHTNESS * psi(brightness error) + GRADIENT * psi(gradient error) + SMOOTHNESS * psi(the flow's gradient),
//
// where psi(e) = sqrt(e * e + EPSILON). Each error is divided by the slope that it was found on, so it is in pixels.
#pragma once
#include "include/stage.h"

constexpr float BRIGHTNESS = 4, GRADIENT = 10, SMOOTHNESS = 19, EPSILON = 1e-4f;

// An error as a linear function of the flow.
struct Constraint {
  Vec slope;
  float offset;

  INLINE float error(Vec flow) const { return slope.u * flow.u + slope.v * flow.v + offset; }
};

struct Constraints { Constraint brightness, along_x, along_y; };

// With psi's weights held still, the data's part of the equations for one pixel's vector: A * vector = b.
struct Equations {
  float uu, uv, vv;
  Vec b;
  float stiffness;  // of its ties to the pixels on its right and below

  INLINE void add(Constraint c, float weight) {
    const Vec s = c.slope * weight;
    uu += s.u * c.slope.u, uv += s.u * c.slope.v, vv += s.v * c.slope.v, b = b - s * c.offset;
  }
};
