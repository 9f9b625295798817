// A LUT's mathematics. An input outside its domain takes the nearest entry, and NaN the first.
//
// Constants: HAS_CURVES, HAS_CUBE.
#pragma once
#include "include/tensor.h"

// As __init__.py packs it. The curves' entries follow it, and then the cube's, in which red runs fastest.
// An entry is RGB and a spare float, which makes it one load.
struct Header {
  float scales[2][3], offsets[2][3];  // from an input to its place among the entries, of the curves and of the cube
  float sizes[2], spare[2];
};

// The four entries of the cube about a colour, counted in floats, and the weight of each.
struct Tetrahedron {
  int corners[4];
  float weights[4];
};

struct Lut {
  const Header header;
  const float* const entries;
  const float strength;

  INLINE Lut(const float* packed, i64 fixed_point_strength)
      : header(*reinterpret_cast<const Header*>(packed)),
        entries(packed + sizeof(Header) / sizeof(float)),
        strength(fixed_point_strength * 0x1p-24f) {}

  INLINE float curve(int c, float value) const {
    if (!HAS_CURVES) return value;
    const Place at = place(0, c, value);
    const float below = entries[4 * at.lower + c], above = entries[4 * at.lower + 4 + c];
    return below + at.t * (above - below);
  }

  // As in Resolve and FFmpeg: from a cell's darkest corner to its brightest, along the axes in the order of how far
  // the colour lies along each. A grey then takes only the entries on the cube's diagonal.
  INLINE Tetrahedron locate(float red, float green, float blue) const {
    const int size = header.sizes[1], to_r = 4, to_g = to_r * size, to_b = to_g * size;
    const Place r = place(1, 0, red), g = place(1, 1, green), b = place(1, 2, blue);
    const float high = greatest(r.t, g.t), low = least(r.t, g.t);
    const float first = greatest(high, b.t), second = clamp(b.t, low, high), third = least(low, b.t);
    const int to_high = r.t > g.t ? to_r : to_g, to_low = to_r + to_g - to_high;
    const int darkest = 4 * int(header.sizes[0]) + r.lower * to_r + g.lower * to_g + b.lower * to_b;
    const int brightest = darkest + to_r + to_g + to_b;
    return {{darkest, darkest + (b.t > high ? to_b : to_high), brightest - (b.t < low ? to_b : to_low), brightest},
            {1 - first, first - second, second - third, third}};
  }

  INLINE float blend(float in, float out) const { return strength == 1 ? out : in + strength * (out - in); }

  // The entry below a channel's value, and how far the value is from it to the next.
  struct Place {
    int lower;
    float t;
  };

  INLINE Place place(int table, int c, float value) const {
    const float last = header.sizes[table] - 1;
    const float at = clamp(value * header.scales[table][c] + header.offsets[table][c], 0.f, last);
    const int lower = int(least(at, last - 1));
    return {lower, at - lower};
  }
};
