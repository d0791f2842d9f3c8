"""A language model as an ONNX graph, built on ONNX's own RNN, GRU and LSTM operators."""

import json
from typing import Any

import numpy as np

from rnncli.errors import RnncliError, import_extra
from rnncli.model_data import KINDS, ModelData
from rnncli.nn.functional import Array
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
        array = (
            np.array(value, np.int64) if isinstance(value, list) else np.ascontiguousarray(value)
        )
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
        raise RnncliError(f"Cannot export {what}: only lstm, gru and elman language models.")
    graph, network = Graph(), model.network()
    onnx, V, S = graph.onnx, config.outputs, network.start.size

    if config.embedding:
        E = graph.constant(model.params["E"].T)
        a = graph("Gather", E, "tokens")
    else:
        a = graph("OneHot", "tokens", [V], np.array([0, 1], np.float32))
    parts = graph.several(S // config.hidden, "Split", graph("Unsqueeze", "state", [0]), axis=2)
    per_layer, after = len(parts) // config.layers, []  # a, and an LSTM's c, each (1, B, H)
    for n, (prefix,) in enumerate(config.prefixes):
        a, *state = _layer(graph, model, prefix, a, parts[n * per_layer : (n + 1) * per_layer])
        after += state
    W_ay = graph("Transpose", E) if config.tied else network.W_ya.T
    graph("LogSoftmax", graph("Add", graph("MatMul", a, W_ay), model.params["b_y"]), axis=2)
    graph.nodes[-1].output[0] = "log_probs"
    graph("Squeeze", graph("Concat", *after, axis=2), [0])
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
        "initial_state": network.start.ravel().tolist(),
        "tokenizer": tokenizer.settings | {"lines": model.lines},
    }
    if isinstance(tokenizer, Subwords):
        metadata["sentencepiece"] = tokenizer.proto.hex()
    onnx.helper.set_model_props(proto, {key: json.dumps(value) for key, value in metadata.items()})
    return bytes(proto.SerializeToString())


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
