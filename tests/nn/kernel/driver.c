/* Trains each cell for a few steps and prints the losses, without Python.
 *
 * `make test-arm` builds this for ARM and for this machine, whose build the other tests hold to
 * NumPy, and compares what the two print. It also checks the int8 products.
 * The sizes are chosen to end inside a vector.
 */

#include "../../../rnncli/nn/kernel/baseline.c"

#include <stdio.h>

enum { T = 7, B = 9, H = 37, V = 21, N = 11, STEPS = 10 };

static float *random_floats(size count) {
    static uint32_t seed = 1;
    float *numbers = allocate(count);
    for (size j = 0; j < count; j++) {
        seed = seed * 1664525 + 1013904223;
        numbers[j] = (float)(seed >> 8) / (1 << 25) - 0.25f;
    }
    return numbers;
}

static bool train(CellKind cell, size G) {
    size S = cell == LSTM ? 2 * H : H, n = T * B, GH = G * H, ids[T * B], y[T * B];
    uint8_t reset[T * B];
    for (size i = 0; i < n; i++) ids[i] = i * i % V, y[i] = (i * i + 1) % V, reset[i] = i % 13 == 0;

    /* All the weights are in one array, and their gradients are at the same places in another. */
    size W_ax = V * N, W_aa = W_ax + GH * N, b_a = W_aa + GH * H, b_an = b_a + GH;
    size W_ya = b_an + H, b_y = W_ya + V * H, count = b_y + V;
    float *W = random_floats(count), *grad = calloc(count, 4);
    float *m = calloc(count, 4), *v = calloc(count, 4), *start = calloc(S, 4);
    float *state = calloc(B * S, 4), *x = allocate(n * N), *dx = allocate(n * N);
    float *a = allocate(n * H), *da = allocate(n * H), losses[T * B];
    float *memory_W_ax = allocate(packed_size(N, GH));
    float *memory_W_aa = allocate(packed_size(H, GH));
    Layer layer = {cell, G, H, N, S, W + W_ax, W + W_aa, W + b_a, W + b_an, start, {0}, {0}};
    Window window = {T, B, 0, x, NULL, reset, allocate(n * GH), allocate(n * S), allocate(n * GH)};
    Gradients gradients = {grad + W_ax, grad + W_aa, grad + b_a, grad + b_an, dx};

    for (int t = 1; t <= STEPS; t++) {
        pack_weights(NAME(float32)(), W + W_ax, GH, N, memory_W_ax, &layer.packed_W_ax);
        pack_weights(NAME(float32)(), W + W_aa, GH, H, memory_W_aa, &layer.packed_W_aa);
        NAME(embed)(W, N, ids, n, 1, x);
        NAME(layer_forward)(&layer, &window, state, S, a);
        if (!NAME(cross_entropy)(NAME(float32)(), W + W_ya, W + b_y, V, H, a, y, n, losses, da,
                                 grad + W_ya, grad + b_y) ||
            !NAME(layer_backward)(&layer, &window, da, &gradients)) {
            return false;
        }
        NAME(embed_backward)(grad, V, N, ids, n, 1, dx);
        Rates rates = {1.0f / n, 0.02f, 0.999f, 0.9f, 0.99f, 1e-8f, 0, 0};
        rates.m_correction = 0.1f / (1 - powf(0.9f, t));
        rates.v_correction = 0.01f / (1 - powf(0.99f, t));
        NAME(update_all)(W, grad, m, v, count, &rates);

        double total = 0;
        for (size i = 0; i < n; i++) total += losses[i];
        printf("%.3f%c", total / n, t < STEPS ? ' ' : '\n');
    }
    return true;
}

/* Whole numbers whose scales are 1 must give their exact product. */
static bool is_exact(const Products *kind, size n, size inputs, size outputs, bool is_extreme) {
    float *x = random_floats(n * inputs), *W = random_floats(outputs * inputs);
    float *y = allocate(n * outputs), *memory = allocate(packed_weights_size(kind, outputs, inputs));
    for (size j = 0; j < n * inputs; j++) {
        x[j] = is_extreme || j % inputs == 0 ? copysignf(127, x[j]) : roundf(x[j] * 4 * 127);
    }
    for (size j = 0; j < outputs * inputs; j++) {
        W[j] = is_extreme || j % inputs == 0 ? copysignf(64, W[j]) : roundf(W[j] * 4 * 64);
    }
    Packed packed;
    pack_weights(kind, W, outputs, inputs, memory, &packed);
    linear(&packed, outputs, inputs, x, n, y);
    bool ok = true;
    for (size i = 0; i < n * outputs; i++) {
        double sum = 0;
        for (size k = 0; k < inputs; k++) sum += x[i / outputs * inputs + k] * W[i % outputs * inputs + k];
        ok &= y[i] == (float)sum;
    }
    free(x), free(W), free(y), free(memory);
    return ok;
}

static bool all_are_exact(const Products *kind) {
    size sizes[] = {1, 2, 3, 5, 8, 15, 33, 67}, wrong = 0;
    for (int n = 0; n < 1024; n++) {
        wrong += !is_exact(kind, sizes[n % 8], sizes[n / 8 % 8], sizes[n / 64 % 8], n >= 512);
    }
    return !wrong;
}

bool can_run(const char *name);
const Products *dotprod_int8(void);

int main(void) {
    bool ok = train(ELMAN, 1) && train(GRU, 3) && train(LSTM, 4) && all_are_exact(NAME(int8)());
#if ARM
    ok = ok && can_run("dotprod") && all_are_exact(dotprod_int8());
#endif
    puts(ok ? "Every int8 product is exact." : "Something failed.");
    return !ok;
}
