"""The kernel's side of each operation in a `Backend`: check the arrays, then call C.

Each function here takes and gives the same arrays as its NumPy counterpart, which has the
explanation.
"""

import math
from collections.abc import Sequence
from ctypes import addressof, byref
from weakref import WeakKeyDictionary

import numpy as np

from rnncli.nn import cache, int8, optim
from rnncli.nn.cells.cell import Cell
from rnncli.nn.functional import Array, Params
from rnncli.nn.kernel.library import (
    BOOL,
    INT64,
    CellKind,
    Gates,
    Gradients,
    Layer,
    Library,
    NgramIndex,
    Packed,
    Past,
    Rates,
    Window,
    address,
    checked,
    checked_ids,
    empty,
    require_memory,
    writable,
)
from rnncli.nn.layers import Dropout
from rnncli.nn.ngrams import Ngrams

_indices: "WeakKeyDictionary[Ngrams, NgramIndex]" = WeakKeyDictionary()


class KernelLayer:
    """The counterpart of `bptt.RecurrentLayer`. Its backward pass can run only once."""

    def __init__(
        self, c: Library, precision: str, cell: Cell, start: Array, takes_ids: bool
    ) -> None:
        params, G, kind = cell.params, cell.gates, CellKind[type(cell).__name__.upper()]
        H, N = params["W_aa"].shape[1], params["W_ax"].shape[1]
        S = 2 * H if kind is CellKind.LSTM else H
        self._c, self.kind, self.takes_ids, self.sizes = c, kind, takes_ids, (G, H, N, S)
        self._window: Window | None = None
        if takes_ids:
            W_ax = checked(params["W_ax"].T, (N, G * H))
        else:
            W_ax = checked(params["W_ax"], (G * H, N))
        W_aa = checked(params["W_aa"], (G * H, H))
        self._weights = (  # kept here, so that they live as long as the struct points to them
            W_ax,
            W_aa,
            checked(params["b_a"], (G * H,)),
            checked(params["b_an"], (H,)) if kind is CellKind.GRU else None,
            checked(start, (S,)),
        )
        self._packed = Packed() if takes_ids else pack(c, precision, W_ax), pack(c, precision, W_aa)
        self.struct = Layer(kind, G, H, N, S, *map(address, self._weights), *self._packed)

    def forward(self, x: Array, state: Array, reset: Array) -> tuple[Array, Array]:
        """The hidden states a, (T, B, H), and the state after the last step."""
        (G, H, N, S), (T, B) = self.sizes, x.shape[:2]
        if self.takes_ids:
            vectors, ids = None, _id_columns(x, N)
        else:
            vectors, ids = checked(x, (T, B, N)), None
        extra = empty(T, B, {CellKind.ELMAN: 0, CellKind.GRU: 3 * H, CellKind.LSTM: H}[self.kind])
        reset = checked(reset, (T, B), BOOL)
        self._arrays = vectors, ids, reset, empty(T, B, G * H), empty(T, B, S), extra
        self._window = Window(T, B, 0 if ids is None else ids.shape[2], *map(address, self._arrays))
        a, state = empty(T, B, H), checked(state, (B, S)).copy()
        self._c.layer_forward(
            byref(self.struct), byref(self._window), address(state), S, address(a)
        )
        return a, state

    def backward(self, da: Array) -> tuple[Array | None, Params]:
        """The gradient of x (None for token ids), and the gradients of the weights."""
        (G, H, N, _), window = self.sizes, self._window
        if window is None:
            raise ValueError("Each backward pass needs a forward pass of its own.")
        da, self._window = checked(da, (window.T, window.B, H)), None
        dW_ax = empty(N, G * H) if self.takes_ids else empty(G * H, N)
        dW_aa, db_a, db_an = empty(G * H, H), empty(G * H), empty(H)
        dx = None if self.takes_ids else empty(window.T, window.B, N)
        gradients = Gradients(*map(address, (dW_ax, dW_aa, db_a, db_an, dx)))
        require_memory(
            self._c.layer_backward(byref(self.struct), byref(window), address(da), byref(gradients))
        )
        grads = {"W_ax": dW_ax.T if self.takes_ids else dW_ax, "W_aa": dW_aa, "b_a": db_a}
        return dx, (grads | {"b_an": db_an} if self.kind is CellKind.GRU else grads)


class KernelOutputLayer:
    """The counterpart of `heads.output_layer`. It packs W_ya once, for all the calls."""

    def __init__(self, c: Library, precision: str, W_ya: Array, b_y: Array) -> None:
        self._c, (self.V, self.F) = c, W_ya.shape
        self._weights = pack(c, precision, checked(W_ya, W_ya.shape)), checked(b_y, (self.V,))
        self.pointers = addressof(self._weights[0]), address(self._weights[1])

    def __call__(self, a: Array) -> Array:
        n = len(a)
        a, log_y_hat = checked(a, (n, self.F)), empty(n, self.V)
        self._c.log_softmax(*self.pointers, self.V, self.F, address(a), n, address(log_y_hat))
        return log_y_hat


def ngram_index(c: Library, ngrams: Ngrams) -> NgramIndex:
    """The kernel's hash table for these n-grams. It is made once."""
    if ngrams not in _indices:
        log_slots, R = (2 * len(ngrams) + 1).bit_length(), ngrams.R.astype(INT64)
        slots, hashes = np.zeros(1 << log_slots, np.uint64), ngrams.hashes()
        index = NgramIndex(len(R), address(R), address(slots), log_slots)
        index.memory = R, slots
        c.index_ngrams(byref(index), address(hashes), len(hashes))
        _indices.setdefault(ngrams, index)
    return _indices[ngrams]


def find_ngrams(
    c: Library, ngrams: Ngrams, x: Array, reset: Array, recent: Array
) -> tuple[Array, Array]:
    """The counterpart of `Ngrams.in_window`."""
    (T, B), K = x.shape, len(ngrams.R) - 1
    x, reset = checked(x.astype(INT64, copy=False), (T, B), INT64), checked(reset, (T, B), BOOL)
    recent, columns = checked(recent, (B, K)).copy(), np.empty((T, B, K), INT64)
    pointers = address(x), address(reset), address(recent)
    c.find_ngrams(byref(ngram_index(c, ngrams)), T, B, *pointers, K, address(columns))
    return columns, recent


def embed(c: Library, E: Array, x: Array) -> Array:
    """The counterpart of `layers.linear` for token ids, (T, B) or (T, B, K)."""
    N, V = E.shape
    table, ids = checked(E.T, (V, N)), _id_columns(x, V)
    T, B, K = ids.shape
    y = empty(T, B, N)
    c.embed(address(table), N, address(ids), T * B, K, address(y))
    return y


def embed_backward(c: Library, E: Array, x: Array, dy: Array) -> Array:
    """The gradient of E, for token ids (T, B) or (T, B, K)."""
    (N, V), (T, B) = E.shape, x.shape[:2]
    ids, dy, dtable = _id_columns(x, V).reshape(T * B, -1), checked(dy, (T, B, N)), empty(V, N)
    c.embed_backward(address(dtable), V, N, address(ids), *ids.shape, address(dy))
    return dtable.T


def dropout(c: Library, dropout: Dropout, x: Array) -> Array:
    """The counterpart of calling a `layers.Dropout`."""
    noise, threshold = dropout.noise, dropout.threshold
    if noise.dtype == np.uint32:  # a very small rate, which is too rare to need a loop in C
        return dropout(checked(x, noise.shape))
    if noise.dtype != np.uint8 or threshold < 0:
        raise ValueError("Expected bytes as the noise, and a rate that is not negative.")
    if not noise[0].flags.c_contiguous:  # a thread's rows of a batch are fine as they are
        noise = noise.copy()
    x, y = checked(x, noise.shape), empty(*noise.shape)
    c.dropout(
        address(x), len(x), x[0].size, address(noise), noise.strides[0], threshold, address(y)
    )
    return y


def cross_entropy(
    c: Library, precision: str, W_ya: Array, b_y: Array, a: Array, y: Array
) -> tuple[Array, Array, Params]:
    """The counterpart of `heads.cross_entropy`."""
    (V, F), n = W_ya.shape, len(a)
    W_ya, b_y = checked(W_ya, (V, F)), checked(b_y, (V,))
    a, y = checked(a, (n, F)), checked(checked_ids(y, V), (n,), INT64)
    results = losses, da, dW_ya, db_y = empty(n), empty(n, F), empty(V, F), empty(V)
    require_memory(
        c.cross_entropy(
            c.products(precision),
            address(W_ya),
            address(b_y),
            V,
            F,
            address(a),
            address(y),
            n,
            *map(address, results),
        )
    )
    return losses, da, {"W_ya": dW_ya, "b_y": db_y}


def gradient_norm(c: Library, grads: Params) -> float:
    """The counterpart of `optim.gradient_norm`."""
    flat = [checked(grad.ravel("K"), (grad.size,)) for grad in grads.values()]
    return math.sqrt(sum(c.sum_of_squares(address(grad), len(grad)) for grad in flat))


def apply_update(c: Library, update: optim.Update) -> None:
    """The counterpart of `optim.apply_update`."""
    W = writable(update.W, update.W.shape)
    by_rows = update.ids is not None and update.v is not None and update.v.shape == (len(W), 1)
    m = None if update.m is None else writable(update.m, W.shape)
    v = None if update.v is None else writable(update.v, (len(W), 1) if by_rows else W.shape)
    rates = Rates(
        update.scale,
        update.learning_rate,
        1 - update.learning_rate * update.weight_decay,
        optim.BETA_1,
        optim.BETA_2,
        optim.EPSILON,
        optim.bias_correction(optim.BETA_1, update.t),
        optim.bias_correction(optim.BETA_2, update.t),
    )
    if update.ids is None or update.last is None:
        grad = checked(update.grad, W.shape)
        c.update_all(address(W), address(grad), address(m), address(v), W.size, byref(rates))
        return
    ids, last = checked_ids(update.ids, len(W)), writable(update.last, (len(W), 1)[: W.ndim], INT64)
    grad = checked(update.grad, (ids.size, *W.shape[1:]))
    rows = W[0].size, 1 if by_rows else W[0].size, address(ids), ids.size, address(last)
    c.update_rows(address(W), address(grad), address(v), *rows, update.t, byref(rates))


def _id_columns(x: Array, V: int) -> Array:
    """A window's ids, (T, B) or (T, B, K), checked and shaped (T, B, K)."""
    if x.ndim not in (2, 3):
        raise ValueError(f"Expected ids shaped (T, B) or (T, B, K), not {x.shape}.")
    return checked_ids(x, V).reshape(*x.shape[:2], -1)


def pack(c: Library, precision: str, W: Array) -> Packed:
    """A copy of a checked W, laid out for fast products x Wᵀ."""
    kind, packed = (
        c.products("float32" if precision == "int8" and not int8.fits(W) else precision),
        Packed(),
    )
    packed.memory = empty(c.packed_weights_size(kind, *W.shape))
    c.pack_weights(kind, address(W), *W.shape, address(packed.memory), byref(packed))
    return packed


def cache_link(c: Library, x: Array, edges: Array, places: Array, orders: Sequence[int]) -> Array:
    """The counterpart of `cache.link`. The places are in rising order."""
    previous = np.full((len(orders), len(x)), cache.NOWHERE, np.int32)
    struct, places, _ = _past(cache.Past(x, edges, previous), places, orders)
    require_memory(c.cache_link(byref(struct), address(places), len(places)))
    return previous


def cache_predict(
    c: Library, gates: cache.Cache, past: cache.Past, places: Array, a: Array, log_p: Array
) -> Array:
    """The counterpart of `cache.predict`. The places are in rising order."""
    (n, V), H = log_p.shape, a.shape[1]
    if past.x.view(np.uint32).max() >= V:
        raise ValueError(f"Expected ids from 0 to {V - 1}.")
    shapes = cache.Cache.shapes(len(gates.orders), H)
    weights = [checked(gates.params[name], shape) for name, shape in shapes.items()]
    struct, places, _ = _past(past, checked(places, (n,), INT64), gates.orders)
    a, log_y_hat = checked(a, (n, H)), checked(log_p.copy(), (n, V))
    pointers = byref(struct), byref(Gates(V, H, *map(address, weights))), address(places)
    require_memory(c.cache_predict(*pointers, n, address(a), address(log_y_hat)))
    return log_y_hat


def _past(past: cache.Past, places: Array, orders: Sequence[int]) -> tuple[Past, Array, object]:
    """The struct, the places, and the arrays that the struct points into."""
    N, K, int32 = len(past.x), len(orders), np.dtype(np.int32)
    if not (0 < K <= cache.MOST_ORDERS and past.edges[0] == 0 and past.edges[-1] == N):
        raise ValueError("Expected some orders, and edges from the first input to the last.")
    x, edges = checked(past.x, (N,), int32), checked(past.edges, past.edges.shape, INT64)
    arrays = x, edges, np.array(orders, INT64), writable(past.previous, (K, N), int32)
    return Past(N, len(edges) - 1, K, *map(address, arrays)), checked_ids(places, N), arrays
