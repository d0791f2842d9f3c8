/* The gradient's norm and the optimizer's update, as in optim.py. */

INLINE float squares(const float *x, size count) {
    vec sum = splat(0);
    for (size j = 0, n = count; n > 0; j += WIDTH, n -= WIDTH) sum += load(x + j, n) * load(x + j, n);
    return sum_of_lanes(sum);
}

EXPORT double NAME(sum_of_squares)(const float *x, size count) {
    FLUSH_DENORMALS;
    double total = 0;
    for (size j = 0; j < count; j += BLOCK) total += squares(x + j, min(BLOCK, count - j));
    return total;
}

typedef struct {
    float scale; /* of the gradient */
    float learning_rate;
    float shrink; /* 1 - learning_rate · weight_decay */
    float beta_1, beta_2, epsilon;
    float m_correction; /* m̂ / m */
    float v_correction; /* v̂ / v */
} Rates;

/* Update n weights. There is AdamW with m and v, AdamW without m, and SGD with neither. */
INLINE void update(float *restrict W, const float *restrict grad, float *restrict m,
                   float *restrict v, size n, Rates r) {
    for (size j = 0; j < n; j++) {
        float g = r.scale * grad[j], direction = g;
        if (m) {
            m[j] = r.beta_1 * m[j] + g;
            direction = m[j] * r.m_correction;
        }
        if (v) {
            v[j] = r.beta_2 * v[j] + g * g;
            direction /= sqrtf(v[j] * r.v_correction) + r.epsilon;
        }
        W[j] = r.shrink * W[j] - r.learning_rate * direction;
    }
}

EXPORT void NAME(update_all)(float *W, const float *grad, float *m, float *v, size n,
                             const Rates *rates) {
    FLUSH_DENORMALS;
    if (m && v) update(W, grad, m, v, n, *rates);
    else update(W, grad, NULL, NULL, n, *rates);
}

/* Update only the rows `ids` of W, (V, N), in step t. `last` is when each row last moved.
 * v is (V, v_width), where that is N, or 1 for the mean square of a row. */
EXPORT void NAME(update_rows)(float *W, const float *grad, float *v, size N, size v_width,
                              const size *ids, size count, size *last, size t, const Rates *rates) {
    FLUSH_DENORMALS;
    for (size i = 0; i < count; i++) {
        size id = ids[i], later = ids[min(i + FETCH_AHEAD, count - 1)];
        __builtin_prefetch(last + later, 1);
        for (size j = 0; j < N; j += 16) {
            __builtin_prefetch(W + later * N + j, 1);
            if (v) __builtin_prefetch(v + later * v_width + min(j, v_width - 1), 1);
        }
        Rates r = *rates;
        if (t - last[id] != 1) { /* catch up on the steps that it missed */
            r.shrink = powf(r.shrink, t - last[id]);
            r.beta_2 = powf(r.beta_2, t - last[id]);
        }
        last[id] = t;
        if (v && v_width < N) {
            v[id] = r.beta_2 * v[id] + r.scale * r.scale * squares(grad + i * N, N) / N;
            r.scale /= sqrtf(v[id] * r.v_correction) + r.epsilon;
        }
        if (v && v_width == N) update(W + id * N, grad + i * N, NULL, v + id * N, N, r);
        else update(W + id * N, grad + i * N, NULL, NULL, N, r);
    }
}
