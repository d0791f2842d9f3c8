/* Which instruction sets this machine can run. */

#include "platform.h"

#if ARM && defined(__linux__)
#include <sys/auxv.h>
#endif

static bool is(const char *name, const char *other) { return strcmp(name, other) == 0; }

/* `name` is that of one of the other C files. */
EXPORT bool can_run(const char *name) {
#if X86
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f");
    if (is(name, "avx2")) return avx2;
    if (is(name, "avx512")) return avx512;
    if (is(name, "vnni")) return avx512 && __builtin_cpu_supports("avx512vnni");
#elif ARM && defined(__linux__)
    if (is(name, "dotprod")) return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#elif ARM && defined(__APPLE__)
    if (is(name, "dotprod")) return true;
#elif defined(PORTABLE)
    if (!is(name, "dotprod")) return true;
#endif
    return is(name, "baseline");
}
