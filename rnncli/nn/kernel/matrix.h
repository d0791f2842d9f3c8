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
