/* The kernel for x86-64 processors that have AVX-512. */

#include "platform.h"

#if X86 && defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,fma"))), apply_to = function)
#elif X86
#pragma GCC target("avx512f,fma")
#endif

#if X86 || defined(PORTABLE)
#define WIDTH 16
#define TILE_ROWS 8
#define NAME(function) avx512_##function
#include "kernel.h"
#endif

#if X86 && defined(__clang__)
#pragma clang attribute pop
#endif
