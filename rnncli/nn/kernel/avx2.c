/* The kernel for x86-64 processors that have AVX2 and FMA. */

#include "platform.h"

#if X86 && defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#elif X86
#pragma GCC target("avx2,fma")
#endif

#if X86 || defined(PORTABLE)
#define WIDTH 8
#define TILE_ROWS 6
#define NAME(function) avx2_##function
#include "kernel.h"
#endif

#if X86 && defined(__clang__)
#pragma clang attribute pop
#endif
