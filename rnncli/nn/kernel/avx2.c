/* The kernel for x86-64 processors that have AVX2 and FMA. */

#include "platform.h"

#if X86 && defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#elif X86
#pragma GCC target("avx2,fma")
#endif

#if X86
#define DOT4(sums, a, b)                                                                           \
    ((sums) + (lanes)_mm256_madd_epi16(_mm256_maddubs_epi16((__m256i)(a), (__m256i)(b)),           \
                                       _mm256_set1_epi16(1)))
#endif

#if X86 || defined(PORTABLE)
#define WIDTH 8
#define TILE_ROWS 6
#define INT8_ROWS 4
#define OFFSET 128
#define NAME(function) avx2_##function
#include "kernel.h"

#include "int8.h"
#endif

#if X86 && defined(__clang__)
#pragma clang attribute pop
#endif
