/* Which instruction sets this machine can run. */

#include "platform.h"

#if X86
#include <cpuid.h>
#elif ARM && defined(__linux__)
#include <sys/auxv.h>
#endif

static bool is(const char *name, const char *other) { return strcmp(name, other) == 0; }

/* `name` is that of one of the other C files. */
EXPORT bool can_run(const char *name) {
#if X86
    /* The processor is asked directly, since Zig's __builtin_cpu_supports finds nothing. */
    unsigned a, b, c, d, saved = 0; /* the registers that the system saves for each thread */
    bool fma = __get_cpuid(1, &a, &b, &c, &d) && c & bit_FMA && c & bit_AVX && c & bit_OSXSAVE;
    if (fma) __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    bool avx2 = (saved & 6) == 6 && __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2;
    bool avx512 = avx2 && (saved & 0xe0) == 0xe0 && b & bit_AVX512F;
    if (is(name, "avx2")) return avx2;
    if (is(name, "avx512")) return avx512;
    bool vnni = avx512 && c & bit_AVX512VNNI;
    if (is(name, "vnni")) return vnni;
    /* Some compilers have no name for the next two features. */
    bool bf16 = NEW_X86 && vnni && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> 5 & 1;
    if (is(name, "bf16")) return bf16;
    if (is(name, "amx")) return AMX && bf16 && __get_cpuid_count(7, 0, &a, &b, &c, &d) && d >> 22 & 1;
#elif ARM && defined(__linux__)
    if (is(name, "dotprod")) return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#elif ARM && defined(__APPLE__)
    if (is(name, "dotprod")) return true;
#elif defined(PORTABLE)
    if (!is(name, "dotprod") && !is(name, "amx")) return true;
#endif
    return is(name, "baseline");
}

/* Whether AMD made the processor. */
EXPORT bool is_amd(void) {
#if X86
    unsigned a, b, c, d;
    return __get_cpuid(0, &a, &b, &c, &d) && b == signature_AMD_ebx;
#else
    return false;
#endif
}
