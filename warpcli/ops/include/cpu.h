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
