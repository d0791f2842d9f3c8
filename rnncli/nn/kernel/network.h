/* A whole language model, for inference: one step of it, and the loss of each target in a window. */

#define INPUTS_AT_ONCE 64
#define LOGITS_AT_ONCE (1 << 19)

typedef struct {
    size V, depth;         /* tokens, and layers */
    size stride;           /* of a state's rows: a layer's S numbers, and then the recent tokens */
    size ngram_width;      /* at most the width of E */
    const float *E;        /* with a row for each token, or NULL for one-hot input */
    const float *E_ngrams; /* with a row for each n-gram, or NULL */
    const Ngrams *ngrams;
    const Layer *layers; /* from the bottom one to the top one */
    const Packed *W_ya;
    const float *b_y;
} Network;

/* Room to read n inputs, and to make `predictions` predictions. Freeing `columns` frees it all. */
typedef struct {
    size *columns; /* (n, N - 1): of the n-grams */
    float *x_ngrams, *x, *z, *extra, *a, *log_y_hat;
} Scratch;

static Scratch scratch_for(const Network *network, size n, size predictions) {
    const Layer *bottom = network->layers;
    size columns = network->ngrams ? 2 * n * network->ngrams->longest : 0;
    size x = network->E ? round_up(n * bottom->N, 16) : 0, z = round_up(n * bottom->G * bottom->H, 16);
    float *memory = allocate(columns + 16 + 2 * x + 3 * z + predictions * network->V);
    if (!memory) return (Scratch){0};
    float *at = on_cache_line(memory + columns) + x;
    return (Scratch){(size *)memory, at - x, at, at + x, at + x + z, at + x + 2 * z, at + x + 3 * z};
}

/* Read the ids, (T, B), and move `state`, (depth, B, stride), on. The top layer's a is in s.a. */
static void read_window(const Network *network, size T, size B, const size *ids,
                        const uint8_t *reset, float *state, Scratch s) {
    size N = network->layers->N, S = network->layers->S, stride = network->stride;
    Window window = {T, B, 1, network->E ? s.x : NULL, ids, reset, s.z, NULL, s.extra};
    if (network->ngrams) {
        NAME(find_ngrams)(network->ngrams, T, B, ids, reset, state + S, stride, s.columns);
        size K = network->ngrams->longest - 1, width = network->ngram_width;
        NAME(embed)(network->E_ngrams, width, s.columns, T * B, K, s.x_ngrams);
        for (size i = 0; i < T * B; i++) {
            copy(s.x + i * N, network->E + ids[i] * N, N);
            add(s.x + i * N, s.x_ngrams + i * width, width);
        }
        for (size row = B; row < network->depth * B; row++) {
            copy(state + row * stride + S, state + row % B * stride + S, stride - S);
        }
    } else if (network->E) {
        NAME(embed)(network->E, N, ids, T * B, 1, s.x);
    }
    for (size n = 0; n < network->depth; n++) {
        NAME(layer_forward)(&network->layers[n], &window, state + n * B * stride, stride, s.a);
        window.x = s.a; /* a layer has read all of its input before it writes any output */
    }
}

INLINE void predict(const Network *network, const float *a, size n, float *log_y_hat) {
    NAME(log_softmax)(network->W_ya, network->b_y, network->V, network->layers->H, a, n, log_y_hat);
}

/* Read one id on each row, and fill log ŷ, (B, V). */
EXPORT bool NAME(network_step)(const Network *network, size B, const size *ids, float *state,
                               float *log_y_hat) {
    Scratch s = scratch_for(network, B, 0);
    if (!s.columns) return false;
    read_window(network, 1, B, ids, NULL, state, s);
    predict(network, s.a, B, log_y_hat);
    free(s.columns);
    return true;
}

static size argmax(const float *z, size V) {
    size best = 0;
    for (size j = 1; j < V; j++) best = z[j] > z[best] ? j : best;
    return best;
}

/* Read x, (T, B), and fill in the loss of each target y that is not negative. Also fill in the
 * likeliest tokens, unless `predicted` is NULL. If `hidden`, (T, B, H), is not NULL, it gets the top
 * layer's states. */
EXPORT bool NAME(network_score)(const Network *network, size T, size B, const size *x,
                                const size *y, const uint8_t *reset, float *state, float *losses,
                                int32_t *predicted, float *hidden) {
    size V = network->V, H = network->layers->H, steps = (INPUTS_AT_ONCE + B - 1) / B;
    size block = min(steps * B, 8 + LOGITS_AT_ONCE / V);
    Scratch s = scratch_for(network, steps * B, block);
    if (!s.columns) return false;
    for (size t = 0; t < T; t += steps) {
        size first = t * B, end = min(T, t + steps) * B, targets = 0;
        read_window(network, (end - first) / B, B, x + first, reset + first, state, s);
        if (hidden) copy(hidden + first * H, s.a, (end - first) * H);
        for (size i = first; i < end; i++) { /* only the rows that have a target are kept */
            if (y[i] < 0) continue;
            if (targets < i - first) copy(s.a + targets * H, s.a + (i - first) * H, H);
            targets++;
        }
        for (size i = first, n = 0; i < end; i++) {
            if (y[i] < 0) continue;
            if (n % block == 0) predict(network, s.a + n * H, min(block, targets - n), s.log_y_hat);
            const float *log_y_hat = s.log_y_hat + n++ % block * V;
            losses[i] = 0 - log_y_hat[y[i]];
            if (predicted) predicted[i] = argmax(log_y_hat, V);
        }
    }
    free(s.columns);
    return true;
}
