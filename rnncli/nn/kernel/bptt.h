/* A recurrent layer over a window of T steps on B rows, forward and backward, as in bptt.py. */

typedef enum { ELMAN, GRU, LSTM } CellKind;

typedef struct {
    CellKind cell;
    size G, H, N, S;   /* gates, hidden units, inputs, and numbers in a row's state */
    const float *W_ax; /* (G·H, N), or for token ids its transpose: a row for each token */
    const float *W_aa; /* (G·H, H) */
    const float *b_a, *b_an;
    const float *start; /* the initial state, (S,) */
    Packed packed_W_ax, packed_W_aa;
} Layer;

/* The inputs, and the values that the forward pass keeps for the backward pass. */
typedef struct {
    size T, B, K;
    const float *x;       /* (T, B, N), or NULL if there are ids */
    const size *ids;      /* (T, B, K) */
    const uint8_t *reset; /* (T, B), or NULL for none */
    float *z;             /* (T, B, G·H): the gates */
    float *state_prev;    /* (T, B, S): the state before each step, or NULL for inference */
    float *extra;         /* an LSTM's tanh(c), (T, B, H), or a GRU's z_a, (T, B, 3H) */
} Window;

typedef struct {
    float *W_ax, *W_aa, *b_a, *b_an; /* each shaped like the layer's */
    float *x;                        /* (T, B, N), unless there are ids */
} Gradients;

/* Move `state`, (B, S), whose rows are `stride` apart, through the window. Each step's hidden
 * state goes to a, (T, B, H). */
EXPORT void NAME(layer_forward)(const Layer *layer, const Window *w, float *state, size stride,
                                float *a) {
    FLUSH_DENORMALS;
    size B = w->B, H = layer->H, S = layer->S, GH = layer->G * H;
    if (w->x) multiply(matrix(w->x, w->T * B, layer->N), layer->packed_W_ax, write_to(w->z, GH));

    for (size t = 0; t < w->T; t++) {
        /* Apply the resets, and finish z_x = W_ax x<t> + b_a. Row i is row b at step t. */
        for (size b = 0, i = t * B; b < B; b++, i++) {
            if (w->reset && w->reset[i]) copy(state + b * stride, layer->start, S);
            if (w->state_prev) copy(w->state_prev + i * S, state + b * stride, S);
            if (w->x) {
                add(w->z + i * GH, layer->b_a, GH);
            } else {
                copy(w->z + i * GH, layer->b_a, GH);
                add_rows(layer->W_ax, GH, w->ids + i * w->K, w->K, w->z + i * GH);
            }
        }

        /* z_a = W_aa a<t-1>. A GRU needs it apart from z_x, and the others need only their sum. */
        size at = t * B * GH;
        Output z_a = layer->cell == GRU ? write_to(w->extra + at, GH) : add_to(w->z + at, GH);
        multiply((Matrix){state, B, H, stride, 1}, layer->packed_W_aa, z_a);

        for (size b = 0, i = t * B; b < B; b++, i++) {
            float *z = w->z + i * GH, *row = state + b * stride;
            if (layer->cell == LSTM) lstm_forward(H, z, w->extra + i * H, row, row + H);
            if (layer->cell == GRU) gru_forward(H, z, w->extra + i * GH, layer->b_an, row);
            if (layer->cell == ELMAN) elman_forward(H, z, row);
            copy(a + i * H, row, H);
        }
    }
}

/* Backpropagate one step: turn its gates into their gradients, and move dstate, (B, S), back. */
static void step_backward(const Layer *layer, const Window *w, size t, const float *da,
                          Packed packed_W_aa, float *dstate, const Gradients *d) {
    size B = w->B, H = layer->H, S = layer->S, GH = layer->G * H;
    for (size b = 0, i = t * B; b < B; b++, i++) {
        float *z = w->z + i * GH, *drow = dstate + b * S;
        const float *prev = w->state_prev + i * S;
        add(drow, da + i * H, H); /* both the next step and the layer above used a<t> */
        if (layer->cell == LSTM) lstm_backward(H, z, w->extra + i * H, prev + H, drow, drow + H);
        if (layer->cell == GRU) gru_backward(H, z, w->extra + i * GH, prev, drow);
        if (layer->cell == ELMAN) elman_backward(H, z, drow);

        add(d->b_a, z, GH);
        if (layer->cell == GRU) add(d->b_an, w->extra + i * GH + 2 * H, H);
        if (!w->x) add_to_rows(d->W_ax, GH, w->ids + i * w->K, w->K, z);
    }
    if (t == 0) return; /* truncated BPTT: the gradient goes no further back */

    const float *dz_a = (layer->cell == GRU ? w->extra : w->z) + t * B * GH;
    multiply(matrix(dz_a, B, GH), packed_W_aa, (Output){dstate, H, S, layer->cell == GRU});
    for (size b = 0; b < B; b++) {
        if (w->reset && w->reset[t * B + b]) zero(dstate + b * S, S); /* a<0> is a constant */
    }
}

/* Fill in the gradients, given da, (T, B, H), from the layer above. It uses up the window. */
EXPORT bool NAME(layer_backward)(const Layer *layer, const Window *w, const float *da,
                                 const Gradients *d) {
    FLUSH_DENORMALS;
    size H = layer->H, N = layer->N, GH = layer->G * H, n = w->T * w->B, states = w->B * layer->S;
    const Products *kind = layer->packed_W_aa.kind;
    float *dstate = allocate(states + kind->packed_size(GH, H));
    if (!dstate) return false;
    Packed packed_W_aa = kind->pack(matrix(layer->W_aa, GH, H), dstate + states);
    zero(dstate, states);
    zero(d->b_a, GH);
    if (layer->cell == GRU) zero(d->b_an, H);
    if (!w->x) zero(d->W_ax, N * GH);

    for (size t = w->T - 1; t >= 0; t--) step_backward(layer, w, t, da, packed_W_aa, dstate, d);
    free(dstate);

    /* Each sum over the time steps is one product: dW_aa = Σ dz_a<t> a<t-1>ᵀ, and so on. */
    Matrix dz_x = matrix(w->z, n, GH), dz_a = layer->cell == GRU ? matrix(w->extra, n, GH) : dz_x;
    Matrix a_prev = {w->state_prev, n, H, layer->S, 1}; /* the first H numbers of each state */
    if (!product(kind, transposed(dz_a), a_prev, write_to(d->W_aa, H))) return false;
    if (!w->x) return true;
    return product(kind, transposed(dz_x), matrix(w->x, n, N), write_to(d->W_ax, N)) &&
           product(kind, dz_x, matrix(layer->W_ax, GH, N), write_to(d->x, N));
}
