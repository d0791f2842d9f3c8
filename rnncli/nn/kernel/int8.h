/* The matrix product C = A B in int8, with sums in int32, as in rnncli/nn/int8.py.
 *
 * The processor multiplies four bytes by four others, and adds them up, in each lane of a vector.
 * So a lane of packed B holds four numbers from one column. The file that includes this one may
 * define DOT4, that instruction. On x86 it wants A's bytes unsigned, so OFFSET is added to them,
 * and what that adds to each sum is taken off again.
 */

#define ACTIVATION_LEVELS 127.0f
#define WEIGHT_LEVELS 64.0f /* so that AVX2's sums of two products fit in 16 bits */
#define SMALLEST_SCALE 1e-18f /* so that a product of two scales is a normal float */
#define STRIP_BYTES 65536   /* of A are rounded at a time. Python checks that one row fits */
#define STRIP_ROWS 64

/* Write the lowest byte of each lane. */
INLINE void store_low_bytes(uint8_t *to, lanes v) {
#if X86 && WIDTH == 16
    _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8((__m512i)v));
#elif X86 && WIDTH == 8
    lanes gathered = (lanes)_mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0c080400));
    memcpy(to, (int32_t[]){gathered[0], gathered[4]}, WIDTH);
#else
    for (int lane = 0; lane < WIDTH; lane++) to[lane] = v[lane];
#endif
}

#ifndef DOT4
typedef int16_t halves __attribute__((vector_size(4 * WIDTH)));
typedef uint16_t unsigned_halves __attribute__((vector_size(4 * WIDTH)));

/* The same from ordinary instructions, which multiply the bytes as 16-bit numbers. */
INLINE lanes DOT4(lanes sums, lanes a, lanes b) {
    unsigned_halves x = (unsigned_halves)a, y = (unsigned_halves)b;
    halves a_even = OFFSET ? (halves)(x & 255) : (halves)(x << 8) >> 8;
    halves a_odd = OFFSET ? (halves)(x >> 8) : (halves)x >> 8;
    bits pairs = (bits)(a_even * ((halves)(y << 8) >> 8) + a_odd * ((halves)y >> 8));
    return sums + ((lanes)(pairs << 16) >> 16) + ((lanes)pairs >> 16);
}
#endif

EXPORT const Products *NAME(int8)(void);

/* The scale at which the largest of n floats is `levels`, or NaN if any of them is not finite. */
INLINE float scale_of(const float *x, size n, float levels) {
    vec largest = splat(0), nan = splat(0);
    for (size j = 0; j < n; j += WIDTH) {
        vec part = load(x + j, n - j);
        largest = at_least(largest, (vec)((bits)part & 0x7fffffff));
        nan += part * 0;
    }
    float scale = max_of_lanes(largest) / levels;
    return (scale < SMALLEST_SCALE ? SMALLEST_SCALE : scale) + sum_of_lanes(nan);
}

/* Round n floats at that scale, and add `offset`. `to` is filled to the end of a vector. */
INLINE void quantize(const float *x, size n, float scale, int offset, uint8_t *to) {
    float inverse = 1 / scale;
    for (size j = 0; j < n; j += WIDTH) {
        /* Adding 1.5 · 2²³ rounds, into the low bits. at_most keeps that apart from the product. */
        vec scaled = at_most(load(x + j, n - j) * inverse, splat(ACTIVATION_LEVELS));
        store_low_bytes(to + j, (lanes)(scaled + (12582912.0f + offset)));
    }
}

/* Packed B is each column's scale, then the start of each column's sum, and then the panels. */
static size packed_size_int8(size rows, size columns) {
    return (2 + round_up(rows, 4) / 4) * whole_panels(columns) + 16;
}

/* Each column of B must be one run of memory, as it is in Wᵀ. */
static Packed pack_int8(Matrix B, float *memory) {
    size quads = round_up(B.rows, 4) / 4, columns = whole_panels(B.columns);
    float *scales = on_cache_line(memory), *starts = scales + columns, *panels = starts + columns;
    zero(scales, (2 + quads) * columns);
    uint8_t column[STRIP_BYTES];
    for (size j = 0; j < B.columns; j++) {
        scales[j] = scale_of(B.data + j * B.column_stride, B.rows, WEIGHT_LEVELS);
        quantize(B.data + j * B.column_stride, B.rows, scales[j], 0, column);
        int32_t start = 0;
        for (size k = 0; k < B.rows; k++) start -= OFFSET * (int8_t)column[k];
        memcpy(starts + j, &start, 4);
        float *lane = panels + j / PANEL * PANEL * quads + j % PANEL;
        for (size k = 0; k < quads; k++) memcpy(lane + k * PANEL, column + 4 * k, 4);
    }
    return (Packed){panels, scales, NAME(int8)()};
}

/* Some rows of A, rounded. */
typedef struct {
    const uint8_t *data;
    const float *scales;
    size rows, quads, stride;
} Strip;

/* One tile of C, from column j on. `rows` and `panels` are constants wherever this is inlined. */
INLINE void tile_int8(int rows, int panels, Strip A, Packed B, Output C, size j) {
    const float *panel = (const float *)B.data + j * A.quads;
    const float *starts = B.scales + whole_panels(C.columns) + j;
    lanes sums[16];
    int vectors = 2 * panels;
#pragma GCC unroll 16
    for (int n = 0; n < rows * vectors; n++) sums[n] = (lanes)load(starts + n % vectors * WIDTH, WIDTH);

    for (size k = 0; k < A.quads; k++) {
#pragma GCC unroll 16
        for (int n = 0; n < rows * vectors; n++) {
            int32_t a, i = n / vectors, v = n % vectors;
            memcpy(&a, A.data + i * A.stride + 4 * k, 4);
            vec b = load(panel + (v / 2 * A.quads + k) * PANEL + v % 2 * WIDTH, WIDTH);
            sums[n] = DOT4(sums[n], a - (lanes){0}, (lanes)b);
        }
    }

    bool is_inside = j + vectors * WIDTH <= C.columns; /* the last panel may not be */
    float edge[16 * WIDTH];
#pragma GCC unroll 16
    for (int n = 0; n < rows * vectors; n++) {
        size i = n / vectors, at = j + n % vectors * WIDTH;
        vec scale = A.scales[i] * load(B.scales + at, WIDTH);
        float *c = is_inside ? C.data + i * C.stride + at : edge + n * WIDTH;
        vec before = is_inside && C.add ? load(c, WIDTH) : splat(0); /* so all tiles round alike */
        store(c, WIDTH, before + __builtin_convertvector(sums[n], vec) * scale);
    }
    for (int i = 0; !is_inside && i < rows; i++) {
        float *c = C.data + i * C.stride + j;
        if (C.add) add(c, edge + i * PANEL, C.columns - j);
        else copy(c, edge + i * PANEL, C.columns - j);
    }
}

/* Each panel stays in the cache while all the rows of the strip pass over it. */
static void multiply_strip(Strip A, Packed B, Output C) {
    size j = 0;
    for (; A.rows == 1 && j + ROW_PANELS * PANEL <= C.columns; j += ROW_PANELS * PANEL) {
        tile_int8(1, ROW_PANELS, A, B, C, j);
    }
    for (; j < C.columns; j += PANEL) {
        for (size i = 0, rows; i < A.rows; i += rows) {
            Strip part = {A.data + i * A.stride, A.scales + i, A.rows - i, A.quads, A.stride};
            Output out = {C.data + i * C.stride, C.columns, C.stride, C.add};
            if (part.rows >= INT8_ROWS) tile_int8(rows = INT8_ROWS, 1, part, B, out, j);
            else if (part.rows >= 4) tile_int8(rows = 4, 1, part, B, out, j);
            else if (part.rows >= 2) tile_int8(rows = 2, 1, part, B, out, j);
            else tile_int8(rows = 1, 1, part, B, out, j);
        }
    }
}

/* Each row of A must be one run of memory. It gets a scale of its own. */
static void multiply_int8(Matrix A, Packed B, Output C) {
    uint8_t rounded[STRIP_BYTES];
    float scales[STRIP_ROWS];
    size stride = round_up(A.columns, WIDTH), most = min(STRIP_ROWS, STRIP_BYTES / stride);
    for (size first = 0; first < A.rows; first += most) {
        Strip strip = {rounded, scales, min(most, A.rows - first), (A.columns + 3) / 4, stride};
        const float *rows = A.data + first * A.row_stride;
        for (size i = 0; i < strip.rows; i++) { /* in two loops, so that the rows can overlap */
            scales[i] = scale_of(rows + i * A.row_stride, A.columns, ACTIVATION_LEVELS);
        }
        for (size i = 0; i < strip.rows; i++) {
            quantize(rows + i * A.row_stride, A.columns, scales[i], OFFSET, rounded + i * stride);
        }
        multiply_strip(strip, B, (Output){C.data + first * C.stride, C.columns, C.stride, C.add});
    }
}

EXPORT const Products *NAME(int8)(void) {
    static const Products products = {packed_size_int8, pack_int8, multiply_int8};
    return &products;
}
