// Follows every kernel's source, and records the members of its argument struct in the binary. jit/kernel.py
// compares that record with what Python passes, so one build serves a call with and without an optional tensor.
//
// A member is written as a number: the size of a tensor's elements, or 0 for a scalar. Template parameters are
// in lower case here, since a kernel's constants are macros.
#pragma once
#include "include/tensor.h"

namespace warpcli_arguments {

template <bool holds> struct Require {};
template <> struct Require<true> { using type = int; };

// Converts to one kind of member, and to nothing else. It goes by alignment, which is a number's size, so that
// a tensor of floats may be read as a struct of floats.
template <int member> struct Probe {
  template <class E, typename Require<alignof(E) == member>::type = 0> operator Tensor<E>() const;
};
template <> struct Probe<0> {
  template <class S, typename Require<same<S, i64> || same<S, u64> || (__is_enum(S) && sizeof(S) == 8)>::type = 0>
  operator S() const;
};

// One flat list of initialisers reaches into base classes, arrays and nested structs, in the order of memory.
template <int... members, class Struct>
constexpr auto starts_with(const Struct*) -> decltype(Struct{Probe<members>()...}, true) { return true; }
template <int... members> constexpr bool starts_with(...) { return false; }

// The record is this variable's mangled name, which reads the same in a library, a cubin and PTX.
#ifdef __CUDACC__
template <int... members> __device__ char record;
#else
template <int... members> __attribute__((used, visibility("default"))) char record;
#endif

// Finds the members one at a time, and gives the bytes that they fill.
template <class Struct, int... found> constexpr u64 walk() {
  constexpr const Struct* args = nullptr;
  if constexpr (starts_with<found..., 0>(args)) return sizeof(i64) + walk<Struct, found..., 0>();
  else if constexpr (starts_with<found..., 1>(args)) return sizeof(Tensor<u8>) + walk<Struct, found..., 1>();
  else if constexpr (starts_with<found..., 2>(args)) return sizeof(Tensor<u8>) + walk<Struct, found..., 2>();
  else if constexpr (starts_with<found..., 4>(args)) return sizeof(Tensor<u8>) + walk<Struct, found..., 4>();
  else if constexpr (starts_with<found..., 8>(args)) return sizeof(Tensor<u8>) + walk<Struct, found..., 8>();
  else return static_cast<void>(&record<found...>), 0;
}

#ifdef __CUDACC__
template <class Struct, class... Rest> Struct first_parameter(void (*)(Struct, Rest...));
#else
template <class Struct, class... Rest> Struct first_parameter(void (*)(const Struct*, Rest...));
#endif
using Taken = decltype(first_parameter(ENTRY));

static_assert(walk<Taken>() == sizeof(Taken),
              "A kernel's arguments must be a plain struct, with no padding, of tensors whose elements have 1, 2, 4 "
              "or 8 bytes and of 64-bit integers or enums");

}  // namespace warpcli_arguments
