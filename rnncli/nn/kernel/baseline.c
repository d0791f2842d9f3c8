/* The kernel for any processor. It uses SSE2 on x86-64, and NEON on ARM. */

#include "platform.h"

#define WIDTH 4
#define TILE_ROWS 6
#define NAME(function) baseline_##function
#include "kernel.h"

/* How many of baseline, avx2 and avx512 this machine can run, in that order. */
EXPORT int instruction_sets(void) {
#if X86
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 1;
    return __builtin_cpu_supports("avx512f") ? 3 : 2;
#elif defined(PORTABLE)
    return 3;
#else
    return 1;
#endif
}
