/* The matrix product C = A B in float32, where nearly all of the time goes.
 *
 * B is first packed: copied into panels of two vectors' width, in the order in which they will be
 * read. A tile of C, a few rows by one panel, then stays in registers while its sums are made.
 * Each sum is added up in the same order whatever the number of rows.
 */

#define BLOCK 256 /* B is used BLOCK × BLOCK numbers at a time, which stay in the L2 cache */
#define FETCH_ROWS 16
#define STRIP (4 * TILE_ROWS) /* the rows of a transposed A that are copied at a time */

EXPORT const Products *NAME(float32)(void);

/* The floats that a packed matrix needs, with room to start it on a cache line. */
static size packed_size(size rows, size columns) { return rows * whole_panels(columns) + 16; }

/* Copy a square, whose rows are `stride` apart, into a panel with its rows as columns. */
INLINE void copy_transposed(float *to, const float *from, size stride) {
    Block block;
    for (int n = 0; n < WIDTH; n++) block.vectors[n] = (bits)load(from + n * stride, WIDTH);
    transpose(&block);
    for (int n = 0; n < WIDTH; n++) store(to + n * PANEL, WIDTH, (vec)block.vectors[n]);
}

/* Copy B into `memory`: for each block of rows, each panel, and in it each row. */
static Packed pack(Matrix B, float *memory) {
    float *to = on_cache_line(memory);
    Packed packed = {to, NULL, NAME(float32)()};
    for (size k0 = 0; k0 < B.rows; k0 += BLOCK) {
        size depth = min(BLOCK, B.rows - k0);
        for (size j0 = 0; j0 < B.columns; j0 += PANEL) {
            size width = min(PANEL, B.columns - j0);
            size k = k0;
            bool has_columns = width == PANEL && B.row_stride == 1; /* each in one run of memory */
            for (; has_columns && k + WIDTH <= k0 + depth; k += WIDTH, to += WIDTH * PANEL) {
                for (size j = 0; j < PANEL; j += WIDTH) {
                    copy_transposed(to + j, B.data + k + (j0 + j) * B.column_stride, B.column_stride);
                }
            }
            for (; k < k0 + depth; k++, to += PANEL) {
                const float *from = B.data + k * B.row_stride + j0 * B.column_stride;
                if (width == PANEL && B.column_stride == 1) {
                    copy(to, from, PANEL);
                } else {
                    for (int j = 0; j < PANEL; j++)
                        to[j] = j < width ? from[j * B.column_stride] : 0;
                }
            }
        }
    }
    return packed;
}

/* One tile of C, from column j on. `rows` and `panels` are constants wherever this is inlined, so
 * the compiler unrolls the inner loops and keeps `sums` in registers. */
INLINE void tile(int rows, int panels, Matrix A, const float *panel, Output C, size j) {
    vec sums[TILE_ROWS * 2];
    int vectors = 2 * panels;
    for (int n = 0; n < rows * vectors; n++) sums[n] = splat(0);
    for (int i = 0; i < rows; i++) __builtin_prefetch(C.data + i * C.stride + j, 1);

    for (size k = 0; k < A.columns; k++) {
        if (rows > 1 && WIDTH == 16) { /* the processor would not fetch these early enough */
            __builtin_prefetch(panel + (k + FETCH_ROWS) * PANEL);
            __builtin_prefetch(panel + (k + FETCH_ROWS) * PANEL + WIDTH);
        }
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

/* The product for an A whose rows are each one run of memory, or nearly. */
static void multiply_blocks(Matrix A, Packed B, Output C) {
    size tiles = (A.rows + TILE_ROWS - 1) / TILE_ROWS;
    for (size k0 = 0; k0 < A.columns; k0 += BLOCK) {
        size depth = min(BLOCK, A.columns - k0);
        for (size j0 = 0; j0 < C.columns; j0 += BLOCK) {
            const float *block = (const float *)B.data + k0 * whole_panels(C.columns) + j0 * depth;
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
        Packed block = {(const float *)B.data + k0 * whole_panels(C.columns), NULL, B.kind};
        for (size first = 0; first < A.rows; first += STRIP) {
            size rows = min(STRIP, A.rows - first);
            for (size k = 0; k < depth; k++) {
                const float *from = A.data + (k0 + k) * A.column_stride + first;
                for (size i = 0; i < rows; i += TILE_ROWS) { /* each tile's numbers are together */
                    float *to = strip + i * BLOCK + k * TILE_ROWS;
                    if (rows == STRIP) copy(to, from + i, TILE_ROWS); /* which is inlined */
                    else copy(to, from + i, min(TILE_ROWS, rows - i));
                }
                __builtin_prefetch(from + STRIP, 0, 2);
                __builtin_prefetch(from + STRIP + 16, 0, 2);
            }
            for (size i = 0; i < rows; i += TILE_ROWS) {
                Matrix part = {strip + i * BLOCK, min(TILE_ROWS, rows - i), depth, 1, TILE_ROWS};
                float *c = C.data + (first + i) * C.stride;
                multiply_blocks(part, block, (Output){c, C.columns, C.stride, C.add || k0 > 0});
            }
        }
    }
}

static void multiply_float32(Matrix A, Packed B, Output C) {
    if (A.column_stride == 1) multiply_blocks(A, B, C);
    else multiply_transposed(A, B, C);
}

EXPORT const Products *NAME(float32)(void) {
    static const Products products = {packed_size, pack, multiply_float32};
    return &products;
}
