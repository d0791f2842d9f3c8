/* Products in bfloat16 from an instruction that multiplies two pairs and adds them, in each lane. */

#define BEFORE_PRODUCT (void)0
#define AFTER_PRODUCT (void)0
#include "bfloat16.h"

#if HAS_BFLOAT16
#define DOT_ROWS 8
INLINE vec dot2(vec sums, bits a, bits b) { return _mm512_dpbf16_ps(sums, (__m512bh)a, (__m512bh)b); }
#else
#define DOT_ROWS 4
INLINE vec dot2(vec sums, bits a, bits b) { /* an emulation, which is slower than float32 */
    return sums + (vec)(a & 0xffff0000) * (vec)(b & 0xffff0000) + (vec)(a << 16) * (vec)(b << 16);
}
#endif

static void multiply_panel(const Block *A, const Block *B, size B_stride, size depth, size rows,
                           Output C) {
    for (size first = 0; first < rows; first += DOT_ROWS) {
        vec sums[2 * DOT_ROWS] = {0};
        for (size block = 0; block < depth; block++) {
            const bits *a = A[first / WIDTH * depth + block].vectors + first % WIDTH;
#pragma GCC unroll 1
            for (int k = 0; k < WIDTH; k++) {
#pragma GCC unroll 16
                for (int n = 0; n < 2 * DOT_ROWS; n++) {
                    uint32_t pair;
                    memcpy(&pair, (const char *)(a + n / 2) + 4 * k, 4);
                    sums[n] = dot2(sums[n], pair - (bits){0}, B[n % 2 * B_stride + block].vectors[k]);
                }
            }
        }
        float results[DOT_ROWS * PANEL];
#pragma GCC unroll 16
        for (int n = 0; n < 2 * DOT_ROWS; n++) store(results + n * WIDTH, WIDTH, sums[n]);
        Output out = {C.data + first * C.stride, C.columns, C.stride, C.add};
        finish_rows(results, min(DOT_ROWS, rows - first), out);
    }
}

EXPORT const Products *NAME(bfloat16)(void) { return &bfloat16_products; }
