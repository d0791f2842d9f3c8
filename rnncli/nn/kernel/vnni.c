/* Int8 products for x86-64 processors that have AVX-512 VNNI. */

#include "platform.h"

#if X86 && defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx512vnni,fma"))), apply_to = function)
#elif X86
#pragma GCC target("avx512f,avx512vnni,fma")
#endif

#if X86
#define DOT4(sums, a, b) ((lanes)_mm512_dpbusd_epi32((__m512i)(sums), (__m512i)(a), (__m512i)(b)))
#endif

#if X86 || defined(PORTABLE)
#define WIDTH 16
#define INT8_ROWS 8
#define OFFSET 128
#define NAME(function) vnni_##function
#include "vector.h"

#include "matrix.h"

#include "int8.h"
#endif

#if X86 && defined(__clang__)
#pragma clang attribute pop
#endif
