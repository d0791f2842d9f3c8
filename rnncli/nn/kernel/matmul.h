/* The matrix product C = A B, where nearly all of the time goes.
 *
 * B is first packed: copied into panels of two vectors' width, in the order in which they will be
 * read. A tile of C, a few rows by one panel, then stays in registers while its sums are made.
 * Each sum is added up in the same order whatever the number of rows.
 */

#define PANEL (2 * WIDTH)
#define BLOCK 256    /* B is used BLOCK × BLOCK numbers at a time, which stay in the L2 cache */
#define ROW_PANELS 4 /* the width of a single row's tile, which has registers to spare */
#define STRIP (4 * TILE_ROWS) /* the rows of a transposed A that are copied at a time */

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

INLINE size whole_panels(size columns) { return (columns + PANEL - 1) / PANEL * PANEL; }

typedef enum { FLOAT32 } NumberKind;

/* A matrix that is ready to be the B of a product. Only this file looks inside one. */
typedef struct {
    void *data;
    const float *scales; /* one for each column, or NULL if the numbers stand for themselves */
    NumberKind kind;
} Packed;

/* The floats that a packed matrix needs, with room to start it on a cache line. */
EXPORT size NAME(packed_size)(size rows, size columns) { return rows * whole_panels(columns) + 16; }

INLINE float *on_cache_line(float *p) { return p + (-(uintptr_t)p & 63) / sizeof(float); }

/* Copy B into `memory`: for each block of rows, each panel, and in it each row. */
static Packed pack(Matrix B, float *memory) {
    float *to = on_cache_line(memory);
    Packed packed = {to, NULL, FLOAT32};
    for (size k0 = 0; k0 < B.rows; k0 += BLOCK) {
        size depth = min(BLOCK, B.rows - k0);
        for (size j0 = 0; j0 < B.columns; j0 += PANEL) {
            size width = min(PANEL, B.columns - j0);
            for (size k = k0; k < k0 + depth; k++, to += PANEL) {
                const float *from = B.data + k * B.row_stride + j0 * B.column_stride;
                if (width == PANEL && B.column_stride == 1) {
                    copy(to, from, PANEL);
                } else if (width == PANEL) {
                    for (int j = 0; j < PANEL; j++) to[j] = from[j * B.column_stride];
                } else {
                    for (int j = 0; j < PANEL; j++)
                        to[j] = j < width ? from[j * B.column_stride] : 0;
                }
            }
        }
    }
    return packed;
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

/* One tile of C, from column j on. `rows` and `panels` are constants wherever this is inlined, so
 * the compiler unrolls the inner loops and keeps `sums` in registers. */
INLINE void tile(int rows, int panels, Matrix A, const float *panel, Output C, size j) {
    vec sums[TILE_ROWS * 2];
    int vectors = 2 * panels;
    for (int n = 0; n < rows * vectors; n++) sums[n] = splat(0);
    for (int i = 0; i < rows; i++) __builtin_prefetch(C.data + i * C.stride + j, 1);

    for (size k = 0; k < A.columns; k++) {
        for (int i = 0; i < rows; i++) {
            float a = A.data[i * A.row_stride + k * A.column_stride];
            for (int v = 0; v < vectors; v++) {
                const float *b = panel + (v / 2 * A.columns + k) * PANEL + v % 2 * WIDTH;
                sums[i * vectors + v] += a * load(b, WIDTH);
            }
        }
    }

    if (j + vectors * WIDTH <= C.columns) {
        for (int i = 0; i < rows; i++) {
            for (int v = 0; v < vectors; v++) {
                float *c = C.data + i * C.stride + j + v * WIDTH;
                store(c, WIDTH,
                      C.add ? load(c, WIDTH) + sums[i * vectors + v] : sums[i * vectors + v]);
            }
        }
        return;
    }
    float edge[TILE_ROWS * PANEL]; /* the last panel, which is only partly inside C */
    for (int n = 0; n < rows * vectors; n++) store(edge + n * WIDTH, WIDTH, sums[n]);
    for (int i = 0; i < rows; i++) {
        float *c = C.data + i * C.stride + j;
        if (C.add) add(c, edge + i * PANEL, C.columns - j);
        else copy(c, edge + i * PANEL, C.columns - j);
    }
}

/* A few rows of A times one block of B, a tile at a time. */
static void multiply_rows(Matrix A, const float *block, Output C) {
    size j = 0;
    for (; A.rows == 1 && j + ROW_PANELS * PANEL <= C.columns; j += ROW_PANELS * PANEL) {
        tile(1, ROW_PANELS, A, block + j * A.columns, C, j);
    }
    for (; j < C.columns; j += PANEL) {
        const float *panel = block + j * A.columns;
        switch (A.rows) {
        case 1: tile(1, 1, A, panel, C, j); break;
        case 2: tile(2, 1, A, panel, C, j); break;
        case 3: tile(3, 1, A, panel, C, j); break;
        case 4: tile(4, 1, A, panel, C, j); break;
        case 5: tile(5, 1, A, panel, C, j); break;
        case 6: tile(6, 1, A, panel, C, j); break;
#if TILE_ROWS == 8
        case 7: tile(7, 1, A, panel, C, j); break;
        case 8: tile(8, 1, A, panel, C, j); break;
#endif
        }
    }
}

/* C = A B, or C += A B. */
static void multiply(Matrix A, Packed B, Output C) {
    size tiles = (A.rows + TILE_ROWS - 1) / TILE_ROWS;
    for (size k0 = 0; k0 < A.columns; k0 += BLOCK) {
        size depth = min(BLOCK, A.columns - k0);
        for (size j0 = 0; j0 < C.columns; j0 += BLOCK) {
            const float *block = (float *)B.data + k0 * whole_panels(C.columns) + j0 * depth;
            for (size n = 0; n < tiles; n++) { /* the tiles share out the rows evenly */
                size first = A.rows * n / tiles, rows = A.rows * (n + 1) / tiles - first;
                Matrix part = {A.data + first * A.row_stride + k0 * A.column_stride, rows, depth,
                               A.row_stride, A.column_stride};
                Output out = {C.data + first * C.stride + j0, min(BLOCK, C.columns - j0), C.stride,
                              C.add || k0 > 0};
                multiply_rows(part, block, out);
            }
        }
    }
}

/* The same for an A that is transposed. The numbers of one of its rows are then far apart, which
 * is slow. So a strip of rows is first copied together, while the next strip is being fetched. */
static void multiply_transposed(Matrix A, Packed B, Output C) {
    float strip[BLOCK * STRIP];
    for (size k0 = 0; k0 < A.columns; k0 += BLOCK) {
        size depth = min(BLOCK, A.columns - k0);
        Packed block = {(float *)B.data + k0 * whole_panels(C.columns), NULL, FLOAT32};
        for (size first = 0; first < A.rows; first += STRIP) {
            size rows = min(STRIP, A.rows - first);
            for (size k = 0; k < depth; k++) {
                const float *from = A.data + (k0 + k) * A.column_stride + first;
                if (rows == STRIP) copy(strip + k * STRIP, from, STRIP); /* which is inlined */
                else copy(strip + k * STRIP, from, rows);
                __builtin_prefetch(from + STRIP, 0, 2);
                __builtin_prefetch(from + STRIP + 16, 0, 2);
            }
            Output out = {C.data + first * C.stride, C.columns, C.stride, C.add || k0 > 0};
            multiply((Matrix){strip, rows, depth, 1, STRIP}, block, out);
        }
    }
}

/* C = A B, or C += A B, for a B that is used only once. */
static bool product(Matrix A, Matrix B, Output C) {
    float *memory = allocate(NAME(packed_size)(B.rows, B.columns));
    if (!memory) return false;
    Packed packed = pack(B, memory);
    if (A.row_stride == 1) multiply_transposed(A, packed, C);
    else multiply(A, packed, C);
    free(memory);
    return true;
}

/* Pack Wᵀ, for products x Wᵀ that use the same W many times. W is (outputs, inputs). */
EXPORT void NAME(pack_weights)(const float *W, size outputs, size inputs, float *memory,
                               Packed *packed) {
    *packed = pack(transposed(matrix(W, outputs, inputs)), memory);
}
