"""A language model as an ONNX graph, built on ONNX's own RNN, GRU and LSTM operators."""

import json
from typing import Any

import numpy as np

from rnncli.errors import RnncliError, import_extra
from rnncli.model_data import KINDS, ModelData
from rnncli.nn.functional import Array
from rnncli.nn.ngrams import NO_NGRAM, Ngrams
from rnncli.text.subwords import Subwords

OPSET, IR_VERSION = 17, 8  # old enough for any recent runtime
# Each cell's operator, and where ONNX's gates (iofc, zrh) are among ours (ifgo, rzn).
OPERATORS = {"elman": ("RNN", [0]), "gru": ("GRU", [1, 0, 2]), "lstm": ("LSTM", [0, 3, 1, 2])}


class Graph:
    """Nodes and constants, which name themselves."""

    def __init__(self) -> None:
        self.onnx = import_extra("onnx", "onnx")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Array | list[int]) -> str:
        """Add a constant, and give its name."""
        array = np.asarray(value, np.int64 if isinstance(value, list) else None, order="C")
        self.constants.append(self.onnx.numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def several(
        self, count: int, op: str, *inputs: str | Array | list[int], **settings: Any
    ) -> list[str]:
        """Add a node that has `count` outputs, and give their names."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [f"{op}{len(self.nodes)}_{n}" for n in range(count)]
        self.nodes.append(self.onnx.helper.make_node(op, names, outputs, **settings))
        return outputs

    def __call__(self, op: str, *inputs: str | Array | list[int], **settings: Any) -> str:
        return self.several(1, op, *inputs, **settings)[0]


def to_onnx(model: ModelData) -> bytes:
    """tokens (T, B) and state (B, S) → log_probs (T, B, V) and next_state (B, S)."""
    config = model.config
    if model.task != "lm" or config.cell not in OPERATORS:
        what = f"a {KINDS[model.task]}" if model.labels else "Jordan's network (--cell jordan)"
        raise RnncliError(
            f"Cannot export {what} as ONNX, which is only for lstm, gru and elman language models. "
            "Any model can be exported to a name that ends in .npz or .vec."
        )
    graph, network = Graph(), model.network()
    start = network.start[:, : config.state_size].ravel().tolist()  # of all the layers
    onnx, V, S = graph.onnx, config.outputs, len(start) + config.recent_tokens

    if config.embedding:
        E = graph.constant(model.params["E"].T)
        a = graph("Gather", E, "tokens")
    else:
        a = graph("OneHot", "tokens", np.array(V, np.int64), np.array([0, 1], np.float32))
    before, recent = "state", []
    if model.ngrams is not None:
        before, ids = graph.several(2, "Split", "state", [len(start), config.recent_tokens], axis=1)
        columns, ids = _find_ngrams(graph, model.ngrams, ids)
        vectors = graph("Gather", model.params["E_ngrams"].T, columns)  # (N - 1, T, B, embedding)
        total = graph("ReduceSum", vectors, [0], keepdims=0)
        if config.ngram_width:
            total = graph("Pad", total, [0, 0, 0, 0, 0, config.embedding - config.ngram_width])
        a = graph("Add", a, total)
        recent = [graph("Unsqueeze", ids, [0])]
    before = graph("Unsqueeze", before, [0])
    parts = graph.several(len(start) // config.hidden, "Split", before, axis=2)
    per_layer, after = len(parts) // config.layers, []  # a, and an LSTM's c, each (1, B, H)
    for n, (prefix,) in enumerate(config.prefixes):
        a, *state = _layer(graph, model, prefix, a, parts[n * per_layer : (n + 1) * per_layer])
        after += state
    W_ay = graph("Transpose", E) if config.tied else network.W_ya.T
    graph("LogSoftmax", graph("Add", graph("MatMul", a, W_ay), model.params["b_y"]), axis=2)
    graph.nodes[-1].output[0] = "log_probs"
    graph("Squeeze", graph("Concat", *after, *recent, axis=2), [0])
    graph.nodes[-1].output[0] = "next_state"

    port, types = onnx.helper.make_tensor_value_info, onnx.TensorProto
    inputs = [port("tokens", types.INT64, ["T", "B"]), port("state", types.FLOAT, ["B", S])]
    outputs = [
        port("log_probs", types.FLOAT, ["T", "B", V]),
        port("next_state", types.FLOAT, ["B", S]),
    ]
    proto = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "rnncli", inputs, outputs, graph.constants),
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="rnncli",
    )
    tokenizer = model.vocabulary.tokenizer
    metadata = {
        "tokens": model.vocabulary.tokens,
        "initial_state": start + [0.0] * config.recent_tokens,
        "tokenizer": tokenizer.settings | {"lines": model.lines},
    }
    if isinstance(tokenizer, Subwords):
        metadata["sentencepiece"] = tokenizer.proto.hex()
    onnx.helper.set_model_props(proto, {key: json.dumps(value) for key, value in metadata.items()})
    return bytes(proto.SerializeToString())


def _find_ngrams(graph: Graph, ngrams: Ngrams, recent: str) -> tuple[str, str]:
    """What `Ngrams.find` gives, as (N - 1, T, B), and the ids that the next state carries.

    `recent`, (B, N - 1), has the last tokens from the oldest to the newest. Each is its id plus
    1, so that 0 stands for no token.
    """
    N, types, to_the_end = len(ngrams.R), graph.onnx.TensorProto, [2**62]
    earlier = graph("Transpose", graph("Cast", recent, to=types.INT64))
    ids = graph("Concat", earlier, graph("Add", "tokens", [1]), axis=0)  # (N - 1 + T, B)
    last = graph("Transpose", graph("Slice", ids, [1 - N], to_the_end))

    total, hashes = graph("Mul", graph("Slice", ids, [N - 1], to_the_end), ngrams.R[:1]), []
    for k in range(1, N):
        k_back = graph("Slice", ids, [N - 1 - k], [-k])  # (T, B)
        total = graph("Add", total, graph("Mul", k_back, ngrams.R[k : k + 1]))
        is_too_early = graph("Equal", k_back, [0])
        hashes.append(graph("Unsqueeze", graph("Where", is_too_early, [-1], total), [0]))
    wanted = graph("Concat", *hashes, axis=0)

    # ONNX has no searchsorted, so this is a binary search. Each round halves the range.
    sorted_hashes, sorted_columns = ngrams.in_order
    known, count = graph.constant(sorted_hashes), len(sorted_hashes)
    places = graph("Mul", wanted, [0])
    while count > 1:
        half = count // 2
        middle = graph("Gather", known, graph("Add", places, [half - 1]))
        places = graph("Add", places, graph("Where", graph("Less", middle, wanted), [half], [0]))
        count -= half
    is_known = graph("Equal", graph("Gather", known, places), wanted)
    columns = graph("Where", is_known, graph("Gather", sorted_columns, places), [NO_NGRAM])
    return columns, graph("Cast", last, to=types.FLOAT)


def _layer(graph: Graph, model: ModelData, prefix: str, x: str, state: list[str]) -> list[str]:
    """a (T, B, H), then the parts of the state after the last step."""
    H, (op, order) = model.config.hidden, OPERATORS[model.config.cell]
    W_ax, W_aa, b_a = (
        np.concatenate([model.params[prefix + name][n * H : (n + 1) * H] for n in order])[None]
        for name in ("W_ax", "W_aa", "b_a")
    )
    b_aa, settings = np.zeros_like(b_a), {"hidden_size": H}  # ONNX has a second bias
    if op == "GRU":
        b_aa[0, 2 * H :], settings["linear_before_reset"] = model.params[prefix + "b_an"], 1
    biases = np.concatenate([b_a, b_aa], axis=1)
    a, *after = graph.several(1 + len(state), op, x, W_ax, W_aa, biases, "", *state, **settings)
    return [graph("Squeeze", a, [1]), *after]
