/* Products in bfloat16 for x86-64 processors that have AMX, which multiplies whole blocks. */

#include "platform.h"

#if AMX
#include <sys/syscall.h>
#include <unistd.h>
#endif

#if AMX && defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512bf16,fma,amx-tile,amx-bf16"))), apply_to = function)
#elif AMX
#pragma GCC target("avx512f,avx512bw,avx512bf16,fma,amx-tile,amx-bf16")
#endif

#if AMX
#define WIDTH 16
#define HAS_BFLOAT16 1
#define NAME(function) amx_##function
#include "vector.h"

#include "matrix.h"

/* Every tile register is 16 rows of 64 bytes. 0 to 3 hold sums, 4 and 5 A, and 6 and 7 B. */
static const struct {
    uint8_t palette, reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} tiles = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};

#define BEFORE_PRODUCT _tile_loadconfig(&tiles)
#define AFTER_PRODUCT _tile_release()
#include "bfloat16.h"

/* GCC does not know that a tile instruction reads or writes memory. */
#define MEMORY_IS_USED __asm__ volatile("" ::: "memory")

static void multiply_panel(const Block *A, const Block *B, size B_stride, size depth, size rows,
                           Output C) {
    float edge[PANEL * PANEL] __attribute__((aligned(64)));
    bool is_tall = rows > WIDTH, is_whole = rows % WIDTH == 0 && C.columns == PANEL;
    float *top = is_whole ? C.data : edge;
    size stride = is_whole ? C.stride : PANEL, bytes = stride * sizeof(float);
    MEMORY_IS_USED;
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    if (is_whole && C.add) {
        _tile_loadd(0, top, bytes);
        _tile_loadd(1, top + WIDTH, bytes);
        if (is_tall) {
            _tile_loadd(2, top + WIDTH * stride, bytes);
            _tile_loadd(3, top + WIDTH * stride + WIDTH, bytes);
        }
    }
    for (size k = 0; k < depth; k++) {
        _tile_loadd(4, A + k, 64);
        _tile_stream_loadd(6, B + k, 64);
        _tile_dpbf16ps(0, 4, 6);
        _tile_stream_loadd(7, B + B_stride + k, 64);
        _tile_dpbf16ps(1, 4, 7);
        if (is_tall) {
            _tile_loadd(5, A + depth + k, 64);
            _tile_dpbf16ps(2, 5, 6);
            _tile_dpbf16ps(3, 5, 7);
        }
    }
    _tile_stored(0, top, bytes);
    _tile_stored(1, top + WIDTH, bytes);
    if (is_tall) {
        _tile_stored(2, top + WIDTH * stride, bytes);
        _tile_stored(3, top + WIDTH * stride + WIDTH, bytes);
    }
    MEMORY_IS_USED;
    if (!is_whole) finish_rows(edge, rows, C);
}

/* Linux must first be asked for the registers. If it refuses, the result is NULL. */
EXPORT const Products *NAME(bfloat16)(void) {
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    static bool is_allowed;
    is_allowed = is_allowed || syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
    return is_allowed ? &bfloat16_products : NULL;
}
#endif

#if AMX && defined(__clang__)
#pragma clang attribute pop
#endif
