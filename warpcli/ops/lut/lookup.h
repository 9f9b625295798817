// A LUT's mathematics. An input outside its domain takes the nearest entry, and NaN the first.
//
// Constants: HAS_CURVES, HAS_CUBE.
#pragma once
#include "include/stage.h"

// RGB, and a spare float that makes an entry one load, and on a CPU one vector.
#ifdef __CUDACC__
struct alignas(16) Colour : Pack<float, 4> {
  INLINE Colour operator+(Colour other) const { return each([&](int c) { return items[c] + other[c]; }); }
  INLINE Colour operator-(Colour other) const { return each([&](int c) { return items[c] - other[c]; }); }
  INLINE Colour operator*(float factor) const { return each([&](int c) { return items[c] * factor; }); }

  template <class Value> static INLINE Colour each(Value value) { return {{{value(0), value(1), value(2), 0}}}; }
};
#else
typedef float Colour __attribute__((vector_size(16)));
#endif

// As __init__.py packs it. The curves' entries follow it, and then the cube's, in which red runs fastest.
struct Lut {
  float scales[2][3], offsets[2][3];  // from an input to its place among the entries, of the curves and of the cube
  float sizes[2], spare[2];
};

class Lookup {
 public:
  INLINE Lookup(const float* packed, i64 strength)
      : lut(*reinterpret_cast<const Lut*>(packed)),
        entries(packed + sizeof(Lut) / sizeof(float)),
        strength(strength * 0x1p-24f) {}

  INLINE Colour operator()(Colour in) const {
    Colour out = in;
    if (HAS_CURVES) out = through_curves(out);
    if (HAS_CUBE) out = through_cube(out);
    return strength == 1 ? out : in + (out - in) * strength;
  }

 private:
  // The entry below a channel's value, and how far the value is from it to the next.
  struct Place { int lower; float t; };

  INLINE Place place(int table, int c, float value) const {
    const float at = clamp(value * lut.scales[table][c] + lut.offsets[table][c], 0.f, lut.sizes[table] - 1);
    const int lower = int(least(at, lut.sizes[table] - 2));
    return {lower, at - lower};
  }

  INLINE Colour through_curves(Colour in) const {
    Colour out{};
    UNROLL for (int c = 0; c < 3; ++c) {
      const Place at = place(0, c, in[c]);
      const float* entry = entries + 4 * at.lower + c;
      out[c] = entry[0] + at.t * (entry[4] - entry[0]);
    }
    return out;
  }

  // Tetrahedral, as in Resolve and FFmpeg: from a cell's darkest corner to its brightest, along the axes in the order
  // of how far the colour lies along each. A grey then takes only the entries on the cube's diagonal.
  INLINE Colour through_cube(Colour in) const {
    const int green = lut.sizes[1], blue = green * green, across = 1 + green + blue;
    const Place r = place(1, 0, in[0]), g = place(1, 1, in[1]), b = place(1, 2, in[2]);
    const float high = greatest(r.t, g.t), low = least(r.t, g.t);
    const float first = greatest(high, b.t), second = clamp(b.t, low, high), third = least(low, b.t);
    // Products, not branches, which noise would make unpredictable.
    const int red_leads = r.t > g.t, to_high = green + red_leads * (1 - green), to_low = 1 + green - to_high;
    const int to_first = to_high + (b.t > high) * (blue - to_high), to_third = to_low + (b.t < low) * (blue - to_low);
    const float* origin = entries + 4 * (int(lut.sizes[0]) + r.lower + g.lower * green + b.lower * blue);
    const auto corner = [&](int offset) INLINE_LAMBDA { return load<Colour>(origin + 4 * offset); };
    return corner(0) * (1 - first) + corner(to_first) * (first - second) +
           corner(across - to_third) * (second - third) + corner(across) * third;
  }

  const Lut lut;
  const float* const entries;
  const float strength;
};
