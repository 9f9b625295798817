// What every CPU kernel shares. jit/cpu.py gives each thread a range of independent tasks.
#pragma once
#include "include/tensor.h"

#define KERNEL extern "C" void ENTRY

// Neither needs an aligned address.
template <class V> INLINE V load(const void* address) {
  V value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

template <class V> INLINE void store(void* address, V value) { __builtin_memcpy(address, &value, sizeof value); }

// Zeroed memory for the life of a scope.
template <class E> struct Buffer {
  E* const data;
  explicit Buffer(i64 count) : data(static_cast<E*>(__builtin_calloc(count, sizeof(E)))) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { __builtin_free(data); }
  INLINE E& operator[](i64 i) const { return data[i]; }
};
