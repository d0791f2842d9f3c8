/* The output layer, ŷ = softmax(W_ya a + b_y), and its cross-entropy loss, as in heads.py. */

/* Add the bias to one row of logits, and give the highest of them. */
INLINE float add_bias(float *z, const float *b_y, size V) {
    vec highest = splat(-INFINITY);
    for (size j = 0, n = V; n > 0; j += WIDTH, n -= WIDTH) {
        vec logits = load_or(z + j, n, -INFINITY) + load(b_y + j, n);
        store(z + j, n, logits);
        highest = at_least(highest, logits);
    }
    return max_of_lanes(highest);
}

/* Σ exp(z - highest). With `keep`, each term also replaces its logit. */
INLINE float sum_of_exp(float *z, size V, float highest, bool keep) {
    double total = 0; /* a float could not add up a million terms precisely */
    for (size start = 0; start < V; start += BLOCK) {
        vec sum = splat(0);
        for (size j = start, n = min(BLOCK, V - start); n > 0; j += WIDTH, n -= WIDTH) {
            vec term = vec_exp(load_or(z + j, n, -INFINITY) - highest);
            if (keep) store(z + j, n, term);
            sum += term;
        }
        total += sum_of_lanes(sum);
    }
    return total;
}

/* log ŷ, (n, V), for the rows of a, (n, F). */
EXPORT void NAME(log_softmax)(const Packed *W_ya, const float *b_y, size V, size F, const float *a,
                              size n, float *log_y_hat) {
    FLUSH_DENORMALS;
    multiply(matrix(a, n, F), *W_ya, write_to(log_y_hat, V));
    for (size first = 0; first < n; first += 8) { /* a loop for each stage lets the rows overlap */
        float *z = log_y_hat + first * V, highest[8], log_total[8];
        size rows = min(8, n - first);
        for (size i = 0; i < rows; i++) highest[i] = add_bias(z + i * V, b_y, V);
        for (size i = 0; i < rows; i++) log_total[i] = sum_of_exp(z + i * V, V, highest[i], false);
        for (size i = 0; i < rows; i++) log_total[i] = logf(log_total[i]);
        for (size i = 0; i < rows; i++, z += V) {
            for (size j = 0; j < V; j += WIDTH) {
                store(z + j, V - j, (load(z + j, V - j) - highest[i]) - log_total[i]);
            }
        }
    }
}

/* One row's loss. Its logits z, which lack the bias, become their gradient ŷ - y. */
static float row_loss(float *z, const float *b_y, size V, size y) {
    float highest = add_bias(z, b_y, V);
    float target = z[y] - highest;
    float total = sum_of_exp(z, V, highest, true);
    float scale = 1 / total;
    for (size j = 0; j < V; j++) z[j] *= scale;
    z[y] -= 1;
    return logf(total) - target;
}

/* The loss of each row of a, (n, F), whose targets are y, and the gradients of their sum. */
EXPORT bool NAME(cross_entropy)(const Products *kind, const float *W_ya, const float *b_y, size V,
                                size F, const float *a, const size *y, size n, float *losses,
                                float *da, float *dW_ya, float *db_y) {
    FLUSH_DENORMALS;
    size logits_size = min(n, BLOCK) * V, forward_size = kind->packed_size(F, V);
    float *z = allocate(logits_size + forward_size + kind->packed_size(V, F));
    if (!z) return false;
    Packed W_forward = kind->pack(transposed(matrix(W_ya, V, F)), z + logits_size);
    Packed W_backward = kind->pack(matrix(W_ya, V, F), z + logits_size + forward_size);
    zero(dW_ya, V * F);
    zero(db_y, V);

    bool ok = true;
    for (size start = 0; ok && start < n; start += BLOCK) {
        size rows = min(BLOCK, n - start);
        Matrix a_block = matrix(a + start * F, rows, F), dlogits = matrix(z, rows, V);
        multiply(a_block, W_forward, write_to(z, V));
        for (size i = 0; i < rows; i++) {
            losses[start + i] = row_loss(z + i * V, b_y, V, y[start + i]);
            add(db_y, z + i * V, V);
        }
        multiply(dlogits, W_backward, write_to(da + start * F, F));
        ok = product(kind, transposed(dlogits), a_block, add_to(dW_ya, F));
    }
    free(z);
    return ok;
}
