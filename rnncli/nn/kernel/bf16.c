/* Products in bfloat16 for x86-64 processors that have AVX-512 BF16. */

#include "platform.h"

#if NEW_X86 && defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512bf16,fma"))), apply_to = function)
#elif NEW_X86
#pragma GCC target("avx512f,avx512bw,avx512bf16,fma")
#endif

#if NEW_X86 || defined(PORTABLE)
#define WIDTH 16
#define HAS_BFLOAT16 X86
#define NAME(function) bf16_##function
#include "vector.h"

#include "matrix.h"

#include "bfloat16_dot.h"
#endif

#if NEW_X86 && defined(__clang__)
#pragma clang attribute pop
#endif
