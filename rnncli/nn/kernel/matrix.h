/* Matrices, and what every kind of matrix product provides. */

/* A view of a matrix, whose entry (i, j) is data[i * row_stride + j * column_stride]. */
typedef struct {
    const float *data;
    size rows, columns, row_stride, column_stride;
} Matrix;

INLINE Matrix matrix(const float *data, size rows, size columns) {
    return (Matrix){data, rows, columns, columns, 1};
}

INLINE Matrix transposed(Matrix M) {
    return (Matrix){M.data, M.columns, M.rows, M.column_stride, M.row_stride};
}

/* Where a product goes: its rows are `stride` apart, and it is added to what is there or not. */
typedef struct {
    float *data;
    size columns, stride;
    bool add;
} Output;

INLINE Output write_to(float *data, size columns) {
    return (Output){data, columns, columns, false};
}

INLINE Output add_to(float *data, size columns) { return (Output){data, columns, columns, true}; }

/* A square of WIDTH × WIDTH lanes. */
typedef struct {
    bits vectors[WIDTH];
} Block;

#if X86 && WIDTH == 16
/* Each round swaps the two quarters that are off the diagonal, in squares of twice `half`. */
INLINE void transpose(Block *block) {
    bits lane = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, *v = block->vectors;
#pragma GCC unroll 4
    for (int half = 8; half; half /= 2) {
        bits upper = lane + ((bits)((lane & half) != 0) & (16 - half)), lower = upper + half;
#pragma GCC unroll 16
        for (int i = 0; i < 16; i++) {
            if (i & half) continue;
            __m512i top = (__m512i)v[i], bottom = (__m512i)v[i + half];
            v[i] = (bits)_mm512_permutex2var_epi32(top, (__m512i)upper, bottom);
            v[i + half] = (bits)_mm512_permutex2var_epi32(top, (__m512i)lower, bottom);
        }
    }
}
#else
INLINE void transpose(Block *block) {
    Block before = *block;
    for (int i = 0; i < WIDTH; i++) {
        for (int j = 0; j < WIDTH; j++) block->vectors[i][j] = before.vectors[j][i];
    }
}
#endif

typedef struct Products Products;

/* A matrix that is ready to be the B of a product. Only its `kind` looks inside it. */
typedef struct {
    const void *data;
    const float *scales; /* one for each column, or NULL if the numbers stand for themselves */
    const Products *kind;
} Packed;

/* The products in one precision, on one instruction set. */
struct Products {
    size (*packed_size)(size rows, size columns); /* in floats */
    Packed (*pack)(Matrix B, float *memory);
    void (*multiply)(Matrix A, Packed B, Output C);
};

/* C = A B, or C += A B. */
INLINE void multiply(Matrix A, Packed B, Output C) { B.kind->multiply(A, B, C); }

/* The same for a B that is used only once. */
INLINE bool product(const Products *kind, Matrix A, Matrix B, Output C) {
    float *memory = allocate(kind->packed_size(B.rows, B.columns));
    if (!memory) return false;
    multiply(A, kind->pack(B, memory), C);
    free(memory);
    return true;
}

#define PANEL (2 * WIDTH) /* B is packed in panels of this many columns */
#define ROW_PANELS 4      /* the width of a single row's tile, which has registers to spare */

INLINE size round_up(size n, size multiple) { return (n + multiple - 1) / multiple * multiple; }

INLINE size whole_panels(size columns) { return round_up(columns, PANEL); }

INLINE float *on_cache_line(float *p) { return p + (-(uintptr_t)p & 63) / sizeof(float); }
