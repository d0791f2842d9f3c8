/* Vectors of WIDTH floats, and exp, sigmoid and tanh for them. A NaN in gives a NaN out. */

typedef float vec __attribute__((vector_size(4 * WIDTH)));
typedef uint32_t bits __attribute__((vector_size(4 * WIDTH)));
typedef int32_t lanes __attribute__((vector_size(4 * WIDTH)));

INLINE size min(size a, size b) { return a < b ? a : b; }

INLINE vec splat(float x) { return x - (vec){0}; }

/* Read the first n floats at p, or a whole vector if n is larger. Other lanes get `fill`. */
INLINE vec load_or(const float *p, size n, float fill) {
    vec whole;
    if (__builtin_expect(n >= WIDTH, 1)) {
        memcpy(&whole, p, sizeof whole);
        return whole;
    }
#if X86 && WIDTH == 16
    return _mm512_mask_loadu_ps(splat(fill), (1 << n) - 1, p);
#else
    vec part = splat(fill);
    for (size lane = 0; lane < n; lane++) part[lane] = p[lane];
    return part;
#endif
}

INLINE vec load(const float *p, size n) { return load_or(p, n, 0); }

/* Read the first n bytes at p, or WIDTH if n is larger, each into a lane. */
INLINE lanes load_bytes(const uint8_t *p, size n) {
#if X86 && WIDTH == 16
    if (n >= WIDTH) return (lanes)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)p));
#elif X86 && WIDTH == 8
    if (n >= WIDTH) return (lanes)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)p));
#endif
    lanes part = {0};
    for (size lane = 0; lane < min(n, WIDTH); lane++) part[lane] = p[lane];
    return part;
}

/* Write the first n lanes to p, or the whole vector if n is larger. */
INLINE void store(float *p, size n, vec v) {
    if (__builtin_expect(n >= WIDTH, 1)) {
        memcpy(p, &v, sizeof v);
        return;
    }
#if X86 && WIDTH == 16
    _mm512_mask_storeu_ps(p, (1 << n) - 1, v);
#else
    for (size lane = 0; lane < n; lane++) p[lane] = v[lane];
#endif
}

/* In each lane, `yes` where the comparison `mask` was true, and otherwise `no`. */
INLINE vec where(bits mask, vec yes, vec no) {
    return (vec)((mask & (bits)yes) | (~mask & (bits)no));
}

/* In each lane the larger or the smaller number, or x if either is NaN. */
#if X86 && WIDTH == 16
INLINE vec at_least(vec x, vec limit) { return _mm512_max_ps(limit, x); }
INLINE vec at_most(vec x, vec limit) { return _mm512_min_ps(limit, x); }
#elif X86 && WIDTH == 8
INLINE vec at_least(vec x, vec limit) { return _mm256_max_ps(limit, x); }
INLINE vec at_most(vec x, vec limit) { return _mm256_min_ps(limit, x); }
#else
INLINE vec at_least(vec x, vec limit) { return where((bits)(x < limit), limit, x); }
INLINE vec at_most(vec x, vec limit) { return where((bits)(x > limit), limit, x); }
#endif

/* Across the lanes, four at a time, so that the steps need not wait for each other. */
typedef float quad __attribute__((vector_size(16)));
typedef int32_t quad_mask __attribute__((vector_size(16)));

INLINE float sum_of_lanes(vec v) {
    quad parts[WIDTH / 4];
    memcpy(parts, &v, sizeof v);
    for (int n = 1; n < WIDTH / 4; n++) parts[0] += parts[n];
    return (parts[0][0] + parts[0][1]) + (parts[0][2] + parts[0][3]);
}

INLINE float max_of_lanes(vec v) {
    quad parts[WIDTH / 4];
    memcpy(parts, &v, sizeof v);
    for (int n = 1; n < WIDTH / 4; n++) {
        quad_mask is_larger = parts[n] > parts[0];
        parts[0] = (quad)((is_larger & (quad_mask)parts[n]) | (~is_larger & (quad_mask)parts[0]));
    }
    float result = parts[0][0];
    for (int lane = 1; lane < 4; lane++) result = parts[0][lane] > result ? parts[0][lane] : result;
    return result;
}

/* Split exp(x) into scale · (1 + rest), where scale is a power of 2 and rest is small. */
INLINE void exp_parts(vec x, vec *scale, vec *rest) {
    x = at_most(at_least(x, splat(-87)), splat(87)); /* so that the power of 2 fits in a float */

    /* x = n ln 2 + r. Adding 1.5 · 2²³ rounds to a whole number, and leaves it in the low bits. */
    vec shifted = x * 1.44269504f + 12582912.0f;
    vec n = shifted - 12582912.0f;
    vec r = x - n * 0.693359375f + n * 2.12194440e-4f; /* ln 2 in two parts, for precision */
    *scale = (vec)(((bits)shifted + 127) << 23);

    /* exp(r) - 1 by Taylor's series, which is good to about 1e-7 for |r| ≤ ln 2 / 2. */
    vec series = r * (1.0f / 720) + 1.0f / 120;
    series = series * r + 1.0f / 24;
    series = series * r + 1.0f / 6;
    series = series * r + 1.0f / 2;
    *rest = series * (r * r) + r;
}

INLINE vec vec_exp(vec x) {
    vec scale, rest;
    exp_parts(x, &scale, &rest);
    return scale * rest + scale;
}

INLINE vec sigmoid(vec z) { return 1 / (1 + vec_exp(-z)); }

/* tanh z = (exp(2z) - 1) / (exp(2z) + 1), in a form that stays precise near 0. */
INLINE vec vec_tanh(vec z) {
    vec scale, rest;
    exp_parts(z + z, &scale, &rest);
    vec exp_minus_1 = scale * rest + (scale - 1);
    return exp_minus_1 / (exp_minus_1 + 2);
}

INLINE void copy(float *to, const float *from, size n) { memcpy(to, from, n * sizeof(float)); }

INLINE void zero(float *to, size n) { memset(to, 0, n * sizeof(float)); }

INLINE void add(float *restrict to, const float *restrict from, size n) {
    for (size j = 0; j < n; j += WIDTH) store(to + j, n - j, load(to + j, n - j) + load(from + j, n - j));
}

/* Room for n floats, or NULL. A function that cannot get its memory returns false. */
INLINE float *allocate(size n) { return malloc((n + 1) * sizeof(float)); }
