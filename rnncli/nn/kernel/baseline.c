/* The kernel for any processor. It uses SSE2 on x86-64, and NEON on ARM. */

#include "platform.h"

#define WIDTH 4
#define TILE_ROWS 6
#define INT8_ROWS 4
#define OFFSET 0
#define HAS_BFLOAT16 0
#define NAME(function) baseline_##function
#include "kernel.h"

#include "bfloat16_dot.h"
#include "int8.h"

/* Pack Wᵀ, for products x Wᵀ that use the same W many times. W is (outputs, inputs). */
EXPORT void pack_weights(const Products *kind, const float *W, size outputs, size inputs,
                         float *memory, Packed *packed) {
    *packed = kind->pack(transposed(matrix(W, outputs, inputs)), memory);
}

/* The floats of `memory` that this needs. */
EXPORT size packed_weights_size(const Products *kind, size outputs, size inputs) {
    return kind->packed_size(inputs, outputs);
}

/* y = x Wᵀ, where x is (n, inputs) and y is (n, outputs). */
EXPORT void linear(const Packed *W, size outputs, size inputs, const float *x, size n, float *y) {
    multiply(matrix(x, n, inputs), *W, write_to(y, outputs));
}
