/* The layers that have no state: looking tokens up in a table, and dropout. */

#define FETCH_AHEAD 4

/* Add the table's rows for K token ids to y. A table has one row of N numbers for each token. */
INLINE void add_rows(const float *table, size N, const size *ids, size K, float *y) {
    for (size k = 0; k < K; k++) add(y, table + ids[k] * N, N);
}

/* The backward pass of add_rows: each of the K tokens' rows gains dy. */
INLINE void add_to_rows(float *dtable, size N, const size *ids, size K, const float *dy) {
    for (size k = 0; k < K; k++) add(dtable + ids[k] * N, dy, N);
}

/* y (n, N) is the sum of the table's rows for each input's ids, (n, K). A large table is not in
 * the cache, so the rows of a later input are fetched meanwhile. */
EXPORT void NAME(embed)(const float *table, size N, const size *ids, size n, size K, float *y) {
    for (size i = 0; i < n; i++, ids += K, y += N) {
        const size *later = ids + min(FETCH_AHEAD, n - 1 - i) * K;
        for (size j = 0; j < N; j += WIDTH) {
            vec sum = splat(0);
            for (size k = 0; k < K; k++) {
                __builtin_prefetch(table + later[k] * N + j);
                sum += load(table + ids[k] * N + j, N - j);
            }
            store(y + j, N - j, sum);
        }
    }
}

/* The gradient of that table, (V, N), given dy (n, N). */
EXPORT void NAME(embed_backward)(float *dtable, size V, size N, const size *ids, size n, size K,
                                 const float *dy) {
    zero(dtable, V * N);
    for (size i = 0; i < n; i++) add_to_rows(dtable, N, ids + i * K, K, dy + i * N);
}

/* y is x, (rows, columns), with zeros where the noise is below the threshold, and the rest scaled
 * up. The noise may be part of a wider array, so its rows are `noise_stride` apart. */
EXPORT void NAME(dropout)(const float *restrict x, size rows, size columns,
                          const uint8_t *restrict noise, size noise_stride, size threshold,
                          float *restrict y) {
    float scale = 256.0f / (256 - threshold);
    for (size i = 0; i < rows; i++, x += columns, y += columns, noise += noise_stride) {
        for (size j = 0, n = columns; n > 0; j += WIDTH, n -= WIDTH) {
            vec kept = where((bits)(load_bytes(noise + j, n) >= (int32_t)threshold), splat(scale), splat(0));
            store(y + j, n, load(x + j, n) * kept);
        }
    }
}
