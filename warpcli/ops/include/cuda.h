// What every GPU kernel shares: its place in the grid, and wide loads and stores.
#pragma once
#include "include/tensor.h"

// RESIDENT, where a plan gives it, is how many blocks a multiprocessor should hold. It sets the budget of
// registers, both ways: left alone, the compiler may issue loads one by one to stay within 32.
#if RESIDENT
#define KERNEL(THREADS) extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) ENTRY
#else
#define KERNEL(THREADS) extern "C" __global__ void __launch_bounds__(THREADS) ENTRY
#endif

constexpr int WARP = 32;
constexpr u32 WHOLE_WARP = 0xffffffff;

// CUDA allows 65,535 blocks along y and z, so jit/cuda.py launches a larger grid in parts.
struct Origin {
  u32 y, z;
  INLINE u32 block_y() const { return y + blockIdx.y; }
  INLINE u32 block_z() const { return z + blockIdx.z; }
};

template <class T, int COUNT> struct Pack {
  T items[COUNT];
  INLINE T& operator[](int i) { return items[i]; }
  INLINE const T& operator[](int i) const { return items[i]; }
};

template <int BYTES>
using Word = Either<BYTES == 1, u8, Either<BYTES == 2, u16, Either<BYTES == 4, u32, Either<BYTES == 8, uint2, uint4>>>>;

// Each of these moves a V of 1 to 16 bytes in one instruction, so the address must be aligned to its size.
template <class V> INLINE V load(const void* address) {
  return bit_cast<V>(__ldg(static_cast<const Word<sizeof(V)>*>(address)));
}

// For data that is used once: it is the first to leave the caches.
template <class V> INLINE V load_once(const void* address) {
  return bit_cast<V>(__ldcs(static_cast<const Word<sizeof(V)>*>(address)));
}

// Into L2.
INLINE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

template <class V> INLINE void store(void* address, V value) {
  *static_cast<Word<sizeof(V)>*>(address) = bit_cast<Word<sizeof(V)>>(value);
}
