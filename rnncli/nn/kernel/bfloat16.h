/* The matrix product C = A B with inputs in bfloat16 and sums in float32, as in nn/bfloat16.py.
 *
 * A bfloat16 is the upper half of a float32, so a lane of a vector holds a pair of them: two
 * neighbours along k. Both matrices are rounded into square blocks of WIDTH × WIDTH pairs. A block
 * of A has a vector for each row. A block of B has a vector for each pair of rows.
 *
 * The file that includes this one then defines `multiply_panel`, with its own instructions.
 */

#define DEPTH (2 * WIDTH)     /* the numbers along k in a block */
#define STRIP_DEPTH 512       /* a strip of A is PANEL rows by this many numbers, in the L1 cache */

EXPORT const Products *NAME(bfloat16)(void);

/* PANEL × PANEL numbers of C, or as many as it has, from two rows of `depth` blocks of each. */
static void multiply_panel(const Block *A, const Block *B, size B_stride, size depth, size rows,
                           Output C);

#if HAS_BFLOAT16
INLINE bits pairs_in_order(vec first, vec second) { return (bits)_mm512_cvtne2ps_pbh(second, first); }

INLINE bits pairs_of(vec even, vec odd) {
    bits lane = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    bits places = lane | (lane + 16) << 16;
    return (bits)_mm512_permutexvar_epi16((__m512i)places, (__m512i)pairs_in_order(even, odd));
}
#else
/* To the nearest bfloat16, and from a tie to the even one. A NaN stays a NaN. */
INLINE bits rounded(vec x) {
    bits nearest = (bits)x + 0x7fff + ((bits)x >> 16 & 1);
    return (bits)where((bits)(x == x), (vec)nearest, splat(NAN)) & 0xffff0000;
}

INLINE bits pairs_of(vec even, vec odd) { return rounded(even) >> 16 | rounded(odd); }

INLINE bits pairs_in_order(vec first, vec second) {
    vec both[2] = {first, second}, even, odd;
    for (int lane = 0; lane < WIDTH; lane++) {
        even[lane] = both[2 * lane / WIDTH][2 * lane % WIDTH];
        odd[lane] = both[2 * lane / WIDTH][2 * lane % WIDTH + 1];
    }
    return pairs_of(even, odd);
}
#endif

INLINE vec load_if(bool is_inside, const float *data, size at, size n) {
    return is_inside && n > 0 ? load(data + at, n) : splat(0);
}

/* Round the block of M whose corner is at row i and column k. What is outside M is zero.
 * It gets a vector for each row if `by_rows`, and otherwise one for each pair of columns. */
INLINE void round_block(Matrix M, size i, size k, bool by_rows, Block *to) {
    size rows = M.rows - i, columns = M.columns - k, corner = i * M.row_stride + k * M.column_stride;
    bool has_rows = M.column_stride == 1, is_whole = rows >= WIDTH && columns >= DEPTH;
    Block block;
#pragma GCC unroll 16
    for (int n = 0; n < WIDTH; n++) {
        size at = corner + (has_rows ? n * M.row_stride : 2 * n * M.column_stride);
        if (is_whole && has_rows) {
            block.vectors[n] = pairs_in_order(load(M.data + at, WIDTH), load(M.data + at + WIDTH, WIDTH));
        } else if (is_whole) {
            block.vectors[n] = pairs_of(load(M.data + at, WIDTH), load(M.data + at + M.column_stride, WIDTH));
        } else if (has_rows) {
            block.vectors[n] = pairs_in_order(load_if(n < rows, M.data, at, columns),
                                              load_if(n < rows, M.data, at + WIDTH, columns - WIDTH));
        } else {
            block.vectors[n] = pairs_of(load_if(2 * n < columns, M.data, at, rows),
                                        load_if(2 * n + 1 < columns, M.data, at + M.column_stride, rows));
        }
    }
    if (has_rows != by_rows) transpose(&block);
    *to = block;
}

/* Round `rows` rows of M from row i on, a multiple of WIDTH, in the order of M's memory. */
static void round_blocks(Matrix M, size i, size rows, bool by_rows, Block *to) {
    size depth = round_up(M.columns, DEPTH) / DEPTH, count = rows / WIDTH;
    for (size n = 0; n < count * depth; n++) {
        size row = M.column_stride == 1 ? n / depth : n % count;
        size column = M.column_stride == 1 ? n % depth : n / count;
        round_block(M, i + row * WIDTH, column * DEPTH, by_rows, to + row * depth + column);
    }
}

static size packed_size_bfloat16(size rows, size columns) {
    return round_up(rows, DEPTH) / 2 * whole_panels(columns) + 16;
}

static Packed pack_bfloat16(Matrix B, float *memory) {
    Block *blocks = (Block *)on_cache_line(memory);
    round_blocks(transposed(B), 0, whole_panels(B.columns), false, blocks);
    return (Packed){blocks, NULL, NAME(bfloat16)()};
}

static void multiply_bfloat16(Matrix A, Packed B, Output C) {
    Block strip[2 * STRIP_DEPTH / DEPTH] __attribute__((aligned(64)));
    size B_stride = round_up(A.columns, DEPTH) / DEPTH;
    BEFORE_PRODUCT;
    for (size k = 0; k < A.columns; k += STRIP_DEPTH) {
        Matrix part = {A.data + k * A.column_stride, A.rows, min(STRIP_DEPTH, A.columns - k),
                       A.row_stride, A.column_stride};
        size depth = round_up(part.columns, DEPTH) / DEPTH;
        for (size i = 0; i < A.rows; i += PANEL) {
            size rows = min(PANEL, A.rows - i);
            round_blocks(part, i, round_up(rows, WIDTH), true, strip);
            for (size j = 0; j < C.columns; j += PANEL) {
                const Block *panel = (const Block *)B.data + j / WIDTH * B_stride + k / DEPTH;
                Output out = {C.data + i * C.stride + j, min(PANEL, C.columns - j), C.stride,
                              C.add || k > 0};
                multiply_panel(strip, panel, B_stride, depth, rows, out);
            }
        }
    }
    AFTER_PRODUCT;
}

static const Products bfloat16_products = {packed_size_bfloat16, pack_bfloat16, multiply_bfloat16};

/* Write or add the sums for some rows, each PANEL wide, to those columns of them that C has. */
INLINE void finish_rows(const float *sums, size rows, Output C) {
    for (size i = 0; i < rows; i++) {
        for (size j = 0, n = C.columns; n > 0; j += WIDTH, n -= WIDTH) {
            float *c = C.data + i * C.stride + j;
            vec sum = load(sums + i * PANEL + j, WIDTH);
            store(c, n, C.add ? load(c, n) + sum : sum);
        }
    }
}
