// What every CPU kernel shares. jit/cpu.py gives each thread a range of independent tasks.
#pragma once
#include "include/tensor.h"

#ifdef _WIN32
#define KERNEL extern "C" __declspec(dllexport) void ENTRY
#else
#define KERNEL extern "C" void ENTRY
#endif

// Neither needs an aligned address.
template <class V> INLINE V load(const void* address) {
  V value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

template <class V> INLINE void store(void* address, V value) { __builtin_memcpy(address, &value, sizeof value); }

// Calls `visit(k, k * step)`. The loop is compiled twice, so that it runs on vectors where the elements lie together.
template <class Visit> INLINE void each_element(int count, i64 step, Visit visit) {
  if (step == 1) for (int k = 0; k < count; ++k) visit(k, k);
  else for (int k = 0; k < count; ++k) visit(k, k * step);
}

// Zeroed memory for the life of a scope. It starts on a cache line, so that a vector at an aligned offset lies in one.
template <class E> struct Buffer {
  static constexpr u64 LINE = 64;
  u8* const block;
  E* const data;

  explicit Buffer(i64 count)
      : block(static_cast<u8*>(__builtin_calloc(count * sizeof(E) + LINE, 1))),
        data(reinterpret_cast<E*>(block + LINE - reinterpret_cast<u64>(block) % LINE)) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { __builtin_free(block); }
  INLINE E& operator[](i64 i) const { return data[i]; }
};
