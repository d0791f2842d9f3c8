/* Vectors of WIDTH floats, and exp, sigmoid and tanh for them. A NaN in gives a NaN out. */

typedef float vec __attribute__((vector_size(4 * WIDTH)));
typedef uint32_t bits __attribute__((vector_size(4 * WIDTH)));

INLINE size min(size a, size b) { return a < b ? a : b; }

INLINE vec splat(float x) { return x - (vec){0}; }

/* Read the first n floats at p, or a whole vector if n is larger. Other lanes get `fill`. */
INLINE vec load_or(const float *p, size n, float fill) {
    vec whole;
    if (__builtin_expect(n >= WIDTH, 1)) {
        memcpy(&whole, p, sizeof whole);
        return whole;
    }
    vec part = splat(fill);
    for (size lane = 0; lane < n; lane++) part[lane] = p[lane];
    return part;
}

INLINE vec load(const float *p, size n) { return load_or(p, n, 0); }

/* Write the first n lanes to p, or the whole vector if n is larger. */
INLINE void store(float *p, size n, vec v) {
    if (__builtin_expect(n >= WIDTH, 1)) {
        memcpy(p, &v, sizeof v);
        return;
    }
    for (size lane = 0; lane < n; lane++) p[lane] = v[lane];
}

/* In each lane, `yes` where the comparison `mask` was true, and otherwise `no`. */
INLINE vec where(bits mask, vec yes, vec no) {
    return (vec)((mask & (bits)yes) | (~mask & (bits)no));
}

INLINE float sum_of_lanes(vec v) {
    float sum = 0;
    for (int lane = 0; lane < WIDTH; lane++) sum += v[lane];
    return sum;
}

/* Split exp(x) into scale · (1 + rest), where scale is a power of 2 and rest is small. */
INLINE void exp_parts(vec x, vec *scale, vec *rest) {
    x = where((bits)(x < -87), splat(-87), x); /* so that the power of 2 fits in a float */
    x = where((bits)(x > 87), splat(87), x);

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
    for (size j = 0; j < n; j++) to[j] += from[j];
}

/* Room for n floats, or NULL. A function that cannot get its memory returns false. */
INLINE float *allocate(size n) { return malloc((n + 1) * sizeof(float)); }
