// The bytes of the target's widest vectors, for kernels that use the compiler's vector types.
#pragma once

#if defined(__AVX512F__)
constexpr int WIDEST_VECTOR = 64;
#elif defined(__AVX2__)
constexpr int WIDEST_VECTOR = 32;
#else
constexpr int WIDEST_VECTOR = 16;
#endif
