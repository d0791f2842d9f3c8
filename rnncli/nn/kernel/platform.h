/* The standard headers, and all that depends on the system or the processor. */

#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef int64_t size; /* of every dimension and index */

#define INLINE static inline __attribute__((always_inline))

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

/* With PORTABLE defined, the wide vectors are built from the baseline's instructions. That is
 * slow, but it lets the tests run the code for every width on any machine. */
#if defined(__x86_64__) && !defined(PORTABLE)
#define X86 1
#include <immintrin.h>
#else
#define X86 0
#endif

/* Older compilers know neither bfloat16 nor AMX. Only Linux is known to allow AMX. */
#if X86 && (defined(__clang__) ? __clang_major__ >= 13 : __GNUC__ >= 11)
#define NEW_X86 1
#else
#define NEW_X86 0
#endif
#if NEW_X86 && defined(__linux__)
#define AMX 1
#else
#define AMX 0
#endif

#if defined(__aarch64__) && !defined(PORTABLE)
#define ARM 1
#include <arm_neon.h>
#else
#define ARM 0
#endif

/* Numbers below 1e-38 are very slow on some x86 processors, and a vanishing gradient makes many.
 * A function that starts with FLUSH_DENORMALS treats them as zero. The caller's setting comes
 * back when the function returns, by whichever path. */
#if X86
static inline unsigned flush_denormals(void) {
    unsigned before = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(before | 0x8040);
    return before;
}
static inline void restore_denormals(const unsigned *before) { __builtin_ia32_ldmxcsr(*before); }
#define FLUSH_DENORMALS                                                                            \
    __attribute__((cleanup(restore_denormals), unused)) const unsigned before = flush_denormals()
#else
#define FLUSH_DENORMALS (void)0
#endif
