/* Int8 products for ARM processors that have the dot product instructions. */

#include "platform.h"

#if ARM && defined(__clang__)
#pragma clang attribute push(__attribute__((target("dotprod"))), apply_to = function)
#elif ARM
#pragma GCC target("arch=armv8.2-a+dotprod")
#endif

#if ARM
#define DOT4(sums, a, b) ((lanes)vdotq_s32((int32x4_t)(sums), (int8x16_t)(a), (int8x16_t)(b)))
#define WIDTH 4
#define INT8_ROWS 8
#define OFFSET 0
#define NAME(function) dotprod_##function
#include "vector.h"

#include "matrix.h"

#include "int8.h"
#endif

#if ARM && defined(__clang__)
#pragma clang attribute pop
#endif
