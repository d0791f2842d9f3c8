/* One time step of a whole language model, for sampling and search, like bptt.py's Stepper. */

typedef struct {
    size V, depth;       /* tokens, and layers */
    const float *table;  /* the embedding, with a row for each token, or NULL for one-hot input */
    const Layer *layers; /* from the bottom one to the top one */
    const Packed *W_ya;
    const float *b_y;
} Network;

/* Read the ids, (B,), from `state`, (depth, B, S). Fill `new_state`, and log ŷ, (B, V).
 * x_ngrams, (B, N), is added to the tokens' vectors, unless it is NULL. */
EXPORT bool NAME(network_step)(const Network *network, size B, const float *x_ngrams,
                               const size *ids, const float *state, float *new_state,
                               float *log_y_hat) {
    const Layer *bottom = network->layers;
    size H = bottom->H, gates = B * bottom->G * H, states = B * bottom->S;
    size embedded = network->table ? B * bottom->N : 0;
    float *z = allocate(2 * gates + states + B * H + embedded);
    if (!z) return false;
    float *extra = z + gates, *state_prev = extra + gates, *a = state_prev + states, *e = a + B * H;

    Window window = {1, B, 1, NULL, ids, NULL, z, state_prev, extra};
    if (network->table) {
        NAME(embed)(network->table, bottom->N, ids, B, 1, e);
        if (x_ngrams) add(e, x_ngrams, embedded);
        window.x = e;
    }
    copy(new_state, state, network->depth * states);
    for (size n = 0; n < network->depth; n++) {
        NAME(layer_forward)(&network->layers[n], &window, new_state + n * states, a);
        window.x = a; /* a layer has read all of its input before it writes any output */
    }
    NAME(log_softmax)(network->W_ya, network->b_y, network->V, H, a, B, log_y_hat);
    free(z);
    return true;
}
