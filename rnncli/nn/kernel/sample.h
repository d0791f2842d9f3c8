/* Drawing tokens from a language model, as `sample_tokens` does when only <UNK> is forbidden. */

#define UNK 0

typedef struct {
    size top_k;        /* or 0 for no limit */
    double top_p;      /* or 0 for no limit */
    float temperature; /* above 0 */
} Sampling;

typedef struct {
    float log_p;
    int32_t token;
} Candidate;

static int likelier_first(const void *one, const void *other) {
    const Candidate *a = one, *b = other;
    return a->log_p == b->log_p ? a->token - b->token : a->log_p < b->log_p ? 1 : -1;
}

/* Set to 0 the weights that top-k and top-p leave out. */
static void keep_likeliest(const float *log_p, size V, Sampling how, Candidate *order,
                           float *weights) {
    for (size j = 0; j < V; j++) order[j] = (Candidate){log_p[j], j};
    qsort(order, V, sizeof *order, likelier_first);
    size count = how.top_k ? min(how.top_k, V) : V;
    double total = 0, before = 0;
    for (size n = 0; n < count; n++) total += weights[order[n].token];
    for (size n = 0; n < V; n++) {
        float *weight = weights + order[n].token;
        if (n >= count || (how.top_p && before >= how.top_p * total)) *weight = 0;
        before += *weight;
    }
}

/* The token at the point `uniform`, from 0 to below 1, of the cumulative weights. */
static size draw(float *log_p, size V, Sampling how, double uniform, float *scratch) {
    log_p[UNK] = -INFINITY;
    size best = argmax(log_p, V);
    if (how.top_k == 1) return best;
    float *weights = scratch;
    for (size j = 0; j < V; j += WIDTH) {
        store(weights + j, V - j, vec_exp((load(log_p + j, V - j) - log_p[best]) / how.temperature));
    }
    weights[UNK] = 0;
    if (how.top_k || how.top_p) keep_likeliest(log_p, V, how, (Candidate *)(scratch + V), weights);
    double total = 0, sum = 0;
    for (size j = 0; j < V; j++) total += weights[j];
    for (size j = 0; j < V; j++) {
        if ((sum += weights[j]) > uniform * total) return j;
    }
    return best;
}

/* Read x, (B,), and then draw and read T tokens on each row, except that the last is not read.
 * `uniforms`, `tokens` and each token's `log_p` are (T, B). A prediction with a NaN ends it. */
EXPORT bool NAME(network_sample)(const Network *network, size T, size B, const size *x,
                                 float *state, const Sampling *how, const double *uniforms,
                                 size *tokens, float *log_p) {
    size V = network->V;
    Scratch s = scratch_for(network, B, B + 3);
    if (!s.columns) return false;
    for (size i = 0; i < T * B; i++) {
        if (i % B == 0) {
            read_window(network, 1, B, i ? tokens + i - B : x, NULL, state, s);
            predict(network, s.a, B, s.log_y_hat);
        }
        float *row = s.log_y_hat + i % B * V;
        if (isnan(log_p[i] = row[UNK])) break;
        tokens[i] = draw(row, V, *how, uniforms[i], s.log_y_hat + B * V);
        log_p[i] = row[tokens[i]];
    }
    free(s.columns);
    return true;
}
