/* The cache, as in cache.py, which has its equation. */

#define REACH (1 << 16)
#define FOLLOWERS 16
#define FADE 0.9f
#define CACHE_EPSILON 0.001f
#define NOWHERE (-1)
#define FACTS 6
#define WINDOWS 2
#define MOST_ORDERS 16
#define FEW_PLACES 24 /* for which a search through the text is quicker than a hash table */
static const size window_sizes[WINDOWS] = {256, 4096};

typedef struct {
    size N, texts, order_count;
    const int32_t *x;
    const size *edges, *orders;
    int32_t *previous; /* (order_count, N) */
} Past;

typedef struct {
    size V, H;
    const float *W_ga, *W_gu, *b_g, *log_alpha;
} Gates;

/* Make the links that can be reached from the place t, by searching back to `start`. */
static void link_by_search(const Past *past, size start, size t) {
    const int32_t *x = past->x;
    size latest[MOST_ORDERS], found[MOST_ORDERS] = {0}, K = past->order_count;
    size open = 0; /* the lowest order that can still use a follower */
    for (size k = 0; k < K; k++) latest[k] = t;
    for (size s = t - 1; s >= start && s >= t - REACH && open < K; s--) {
        if (x[s] != x[t]) continue;
        size n = 1, most = min(past->orders[K - 1], s - start + 1);
        while (n < most && x[s - n] == x[t - n]) n++;
        for (size k = open; k < K && past->orders[k] <= n; k++) {
            past->previous[k * past->N + latest[k]] = s;
            latest[k] = s;
            found[k]++;
        }
        while (open < K && found[open] == FOLLOWERS) open++;
    }
    for (size k = open; k < K; k++) past->previous[k * past->N + latest[k]] = NOWHERE;
}

/* Make all the links of one text, by a hash of each context. */
static bool link_by_hashes(const Past *past, size start, size end) {
    size length = end - start, log_slots = 1;
    while (((size)1 << log_slots) < 2 * length) log_slots++;
    size slots = (size)1 << log_slots;
    uint64_t *hashes = calloc(length + slots, sizeof *hashes);
    if (!hashes) return false;
    int32_t *latest = (int32_t *)(hashes + length); /* the last place with the hash of each slot */
    const int32_t *x = past->x + start;
    for (size k = 0, n = 0; k < past->order_count; k++) {
        for (; n < past->orders[k]; n++) {
            for (size t = n; t < length; t++) {
                hashes[t] = (hashes[t] ^ hashes[t] >> 29 ^ (x[t - n] + 1)) * 0x9E3779B97F4A7C15u;
            }
        }
        int32_t *previous = past->previous + k * past->N + start;
        memset(latest, NOWHERE, slots * sizeof *latest);
        for (size t = 0; t < length; t++) {
            previous[t] = NOWHERE;
            if (t < n - 1) continue;
            size slot = hashes[t] >> (64 - log_slots);
            while (latest[slot] != NOWHERE && hashes[latest[slot]] != hashes[t]) {
                slot = (slot + 1) & (slots - 1);
            }
            if (latest[slot] != NOWHERE) previous[t] = start + latest[slot];
            latest[slot] = t;
        }
    }
    free(hashes);
    return true;
}

/* Fill in `past->previous` for the n `places`, which are in rising order. */
EXPORT bool NAME(cache_link)(const Past *past, const size *places, size n) {
    for (size text = 0, first = 0, last = 0; text < past->texts; text++, first = last) {
        size start = past->edges[text], end = past->edges[text + 1];
        while (last < n && places[last] < end) last++;
        if (last - first > FEW_PLACES) {
            if (!link_by_hashes(past, start, end)) return false;
        } else { /* backwards, because an earlier place's search reaches further back */
            for (size i = last - 1; i >= first; i--) link_by_search(past, start, places[i]);
        }
    }
    return true;
}

/* log x, for a normal x above 0. */
INLINE vec vec_log(vec x) {
    lanes exponent = ((lanes)x - 0x3F3504F3) >> 23; /* x = m 2ᵉ, with m from 1/√2 to √2 */
    vec m = (vec)((bits)x - ((bits)exponent << 23));
    vec r = (m - 1) / (m + 1), r2 = r * r; /* log m = 2 artanh r */
    vec series = ((r2 * (2.0f / 9) + 2.0f / 7) * r2 + 2.0f / 5) * r2 + 2.0f / 3;
    return __builtin_convertvector(exponent, vec) * 0.693147181f + (series * r2 + 2) * r;
}

INLINE float dot(const float *a, const float *b, size n) {
    vec sum = splat(0);
    for (size j = 0; j < n; j += WIDTH) sum += load(a + j, n - j) * load(b + j, n - j);
    return sum_of_lanes(sum);
}

/* The followers of one place, order after order. Each order has each token once. */
typedef struct {
    size ends[MOST_ORDERS + 1]; /* where each order's followers start, and the last one's end */
    int32_t tokens[MOST_ORDERS * FOLLOWERS];
    float c[MOST_ORDERS * FOLLOWERS], C[MOST_ORDERS];
} Followers;

/* Find the followers at the place t, and the part of u that describes them. `tally`, (V,), is all
 * zeros before and after. */
static void follow(const Past *past, size t, const float *log_p, float *tally, Followers *f, float *u) {
    size count = f->ends[0] = 0, lower = NOWHERE, oldest = t > REACH ? t - REACH : 0;
    for (size k = 0; k < past->order_count; k++, u += FACTS) {
        const int32_t *previous = past->previous + k * past->N;
        size first = count, at = t;
        float weight = 1, C = 0;
        for (size step = 0; step < FOLLOWERS && (at = previous[at]) >= oldest; step++) {
            int32_t token = f->tokens[count] = past->x[at + 1];
            count += tally[token] == 0;
            tally[token] += weight;
            C += weight;
            weight *= FADE;
        }
        for (size j = first; j < count; j++) {
            f->c[j] = tally[f->tokens[j]];
            tally[f->tokens[j]] = 0;
        }
        f->ends[k + 1] = count;
        f->C[k] = C;
        zero(u, FACTS);
        if (count == first) continue;
        size last = f->tokens[first];
        float facts[FACTS] = {1, last == lower, f->c[first] / C, logf(1 + C),
                              logf(1 + t - previous[t]) / 4, logf(1 - log_p[last])};
        copy(u, facts, FACTS);
        lower = last;
    }
}

/* Bring the counts of order 0, (WINDOWS, V), from the place `before` to the place t. */
static void count_windows(const int32_t *x, size start, size before, size t, size V, float *c) {
    for (size w = 0; w < WINDOWS; w++, c += V) {
        size first = t - min(window_sizes[w], t - start) + 1;
        if (before == t - 1 && t > start) {
            c[x[t]]++;
            if (first - 1 > start) c[x[first - 1]]--;
        } else {
            zero(c, V);
            for (size s = first; s <= t; s++) c[x[s]]++;
        }
    }
}

/* Turn the network's log p, (n, V), into log ŷ, at the n `places`, which are in rising order. */
EXPORT bool NAME(cache_predict)(const Past *past, const Gates *weights, const size *places, size n,
                                const float *a, float *log_p) {
    FLUSH_DENORMALS;
    size V = weights->V, H = weights->H, K = past->order_count, U = WINDOWS + FACTS * K, text = 0;
    float *tally = calloc((2 + WINDOWS) * V, sizeof(float));
    if (!tally) return false;
    float *p = tally + V, *c = p + V, alpha[WINDOWS + MOST_ORDERS];
    for (size k = 0; k < WINDOWS + K; k++) alpha[k] = expf(weights->log_alpha[k]);

    for (size i = 0; i < n; i++, a += H, log_p += V) {
        size t = places[i];
        while (past->edges[text + 1] <= t) text++;
        size start = past->edges[text];
        float u[WINDOWS + FACTS * MOST_ORDERS], scale[WINDOWS];
        float gates[1 + WINDOWS + 2 * MOST_ORDERS] = {0};
        Followers f;
        follow(past, t, log_p, tally, &f, u + WINDOWS);
        count_windows(past->x, start, i ? places[i - 1] : t, t, V, c);
        for (size w = 0; w < WINDOWS; w++) {
            float C = min(window_sizes[w], t - start);
            u[w] = logf(1 + C) / 4;
            scale[w] = alpha[w] * (1 + C);
        }
        for (size j = 0; j < 1 + WINDOWS + 2 * K; j++) {
            gates[j] = dot(weights->W_ga + j * H, a, H) + dot(weights->W_gu + j * U, u, U) + weights->b_g[j];
        }
        const float s = gates[0], *g = gates + 1, *h = g + WINDOWS + K;

        float *z = log_p;
        for (size j = 0; j < V; j += WIDTH) {
            vec log_p_j = load(log_p + j, V - j), p_j = vec_exp(log_p_j), z_j = (1 + s) * log_p_j;
            if (sum_of_lanes(load(c + (WINDOWS - 1) * V + j, V - j)) > 0) { /* the widest window */
                for (size w = 0; w < WINDOWS; w++) {
                    vec c_j = load(c + w * V + j, V - j);
                    z_j += g[w] * vec_log(1 + c_j / (scale[w] * p_j + CACHE_EPSILON));
                }
            }
            store(p + j, V - j, p_j);
            store(z + j, V - j, z_j);
        }
        for (size k = 0; k < K; k++) {
            float expected = alpha[WINDOWS + k] * (1 + f.C[k]);
            for (size j = f.ends[k]; j < f.ends[k + 1]; j++) {
                f.c[j] /= expected * p[f.tokens[j]] + CACHE_EPSILON;
            }
        }
        for (size j = 0, left = f.ends[K]; left > 0; j += WIDTH, left -= WIDTH) {
            store(f.c + j, left, vec_log(1 + load(f.c + j, left)));
        }
        for (size k = 0; k < K && f.ends[k] < f.ends[k + 1]; k++) {
            for (size j = f.ends[k]; j < f.ends[k + 1]; j++) z[f.tokens[j]] += g[WINDOWS + k] * f.c[j];
            z[f.tokens[f.ends[k]]] += h[k];
        }
        float highest = add_bias(z, tally, V), log_total = logf(sum_of_exp(z, V, highest, false));
        for (size j = 0; j < V; j += WIDTH) store(z + j, V - j, (load(z + j, V - j) - highest) - log_total);
    }
    free(tally);
    return true;
}
