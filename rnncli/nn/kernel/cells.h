/* One time step of each cell, for one row of the batch. The equations are in rnncli/nn/cells.
 *
 * To save memory, each step works in place. On the way forward, z arrives as the gates' inputs and
 * leaves as the gates' values. On the way back it leaves as the gradient of the gates' inputs.
 * `n` counts the units that are left, so that the last vector stops at the end of the row.
 */

/* z is W_aa a<t-1> + W_ax x<t> + b_a. */
static void elman_forward(size H, float *z, float *a) {
    for (size j = 0, n = H; n > 0; j += WIDTH, n -= WIDTH) {
        vec a_new = vec_tanh(load(z + j, n));
        store(z + j, n, a_new);
        store(a + j, n, a_new);
    }
}

static void elman_backward(size H, float *z, const float *da) {
    for (size j = 0; j < H; j++) z[j] = da[j] * (1 - z[j] * z[j]);
}

/* z is W_aa a<t-1> + W_ax x<t> + b_a, and c moves on from c<t-1> to c<t>. Each loop is short, so
 * that the processor can work on several turns of it at once. */
static void lstm_forward(size H, float *z, float *tanh_c, float *a, float *c) {
    float *i = z, *f = z + H, *g = z + 2 * H, *o = z + 3 * H;
    for (size j = 0, n = H; n > 0; j += WIDTH, n -= WIDTH) {
        store(i + j, n, sigmoid(load(i + j, n)));
        store(f + j, n, sigmoid(load(f + j, n)));
        store(g + j, n, vec_tanh(load(g + j, n)));
        store(o + j, n, sigmoid(load(o + j, n)));
    }
    for (size j = 0, n = H; n > 0; j += WIDTH, n -= WIDTH) {
        vec c_new = load(f + j, n) * load(c + j, n) + load(i + j, n) * load(g + j, n);
        vec squashed = vec_tanh(c_new);
        store(c + j, n, c_new);
        store(tanh_c + j, n, squashed);
        store(a + j, n, load(o + j, n) * squashed);
    }
}

/* dc arrives as the gradient from the next step, and leaves as that of c<t-1>. */
static void lstm_backward(size H, float *z, const float *tanh_cs, const float *c_prev,
                          const float *das, float *dcs) {
    for (size j = 0, n = H; n > 0; j += WIDTH, n -= WIDTH) {
        vec i = load(z + j, n), f = load(z + H + j, n);
        vec g = load(z + 2 * H + j, n), o = load(z + 3 * H + j, n);
        vec tanh_c = load(tanh_cs + j, n), da = load(das + j, n);
        vec dc = da * o * (1 - tanh_c * tanh_c) + load(dcs + j, n);
        store(z + j, n, dc * g * i * (1 - i));
        store(z + H + j, n, dc * load(c_prev + j, n) * f * (1 - f));
        store(z + 2 * H + j, n, dc * i * (1 - g * g));
        store(z + 3 * H + j, n, da * tanh_c * o * (1 - o));
        store(dcs + j, n, dc * f);
    }
}

/* z_x is W_ax x<t> + b_a, and z_a is W_aa a<t-1>, whose last third becomes m. The equations' gate
 * z is called `update` here, and their n is `candidate`. */
static void gru_forward(size H, float *z_x, float *z_a, const float *b_an, float *a) {
    float *r = z_x, *update = z_x + H, *candidate = z_x + 2 * H, *m = z_a + 2 * H;
    for (size j = 0, n = 2 * H; n > 0; j += WIDTH, n -= WIDTH) { /* r and update */
        store(z_x + j, n, sigmoid(load(z_x + j, n) + load(z_a + j, n)));
    }
    add(m, b_an, H);
    for (size j = 0, n = H; n > 0; j += WIDTH, n -= WIDTH) {
        store(candidate + j, n, vec_tanh(load(candidate + j, n) + load(r + j, n) * load(m + j, n)));
    }
    for (size j = 0; j < H; j++) a[j] = (1 - update[j]) * candidate[j] + update[j] * a[j];
}

/* da leaves as the part of a<t-1>'s gradient that does not pass through W_aa. */
static void gru_backward(size H, float *z_x, float *z_a, const float *a_prev, float *das) {
    for (size j = 0, n = H; n > 0; j += WIDTH, n -= WIDTH) {
        vec r = load(z_x + j, n), update = load(z_x + H + j, n);
        vec candidate = load(z_x + 2 * H + j, n), m = load(z_a + 2 * H + j, n);
        vec da = load(das + j, n);
        vec dx_n = da * (1 - update) * (1 - candidate * candidate);
        vec dx_r = dx_n * m * r * (1 - r);
        vec dx_z = da * (load(a_prev + j, n) - candidate) * update * (1 - update);
        store(z_x + j, n, dx_r);
        store(z_x + H + j, n, dx_z);
        store(z_x + 2 * H + j, n, dx_n);
        store(z_a + j, n, dx_r);
        store(z_a + H + j, n, dx_z);
        store(z_a + 2 * H + j, n, dx_n * r);
        store(das + j, n, da * update);
    }
}
