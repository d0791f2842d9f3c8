"""A character model's ONNX export as a peer, quantized to int8 and run by ONNX Runtime."""

import json
import time
from pathlib import Path

import numpy as np
import onnxruntime
from common import THREADS
from onnxruntime.quantization import QuantType, quant_pre_process, quantize_dynamic

import rnncli

QUANTIZED = ["Gather", "LSTM", "MatMul"]  # the operators that have weights
ROWS_AT_ONCE = 128
WINDOW = 2_048  # of one stream


class OnnxPeer:
    def __init__(self, model: Path, scratch: Path):
        exact, prepared, self.path = (scratch / f"{n}.onnx" for n in ("exact", "prepared", "int8"))
        rnncli.load(model).export(exact, force=True)
        quant_pre_process(exact, prepared, skip_symbolic_shape=True)
        quantize_dynamic(
            prepared, self.path, QUANTIZED, per_channel=True, weight_type=QuantType.QInt8
        )
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = THREADS
        self.session = onnxruntime.InferenceSession(self.path, settings)
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.index = {token: n for n, token in enumerate(json.loads(metadata["tokens"]))}
        self.start = np.array([json.loads(metadata["initial_state"])], np.float32)

    def ids(self, text):
        """The ids of a line end, which every text opens with, and then of the text."""
        return np.array([self.index.get(c, 0) for c in "\n" + text], np.int64)

    def log_probs(self, ids, state):
        """log p of each id after the first, (T - 1, B), and the state before the last id."""
        log_p, state = self.session.run(None, {"tokens": ids[:-1], "state": state})
        return np.take_along_axis(log_p, ids[1:, :, None], axis=2)[:, :, 0], state

    def loss(self, text):
        """The mean loss of a text that is read as one stream."""
        ids, state, nats = self.ids(text)[:, None], self.start, 0.0
        for t in range(0, len(text), WINDOW):
            log_p, state = self.log_probs(ids[t : t + WINDOW + 1], state)
            nats -= log_p.sum(dtype=float)
        return nats / len(text)

    def line_log_probs(self, rows):
        """log p of each row of ids. Rows of like length share a batch, so little is padding."""
        lengths, totals = np.array([len(ids) for ids in rows]), np.zeros(len(rows))
        order = lengths.argsort()
        for n in range(0, len(rows), ROWS_AT_ONCE):
            chosen = order[n : n + ROWS_AT_ONCE]
            is_token = np.arange(lengths[chosen[-1]]) < lengths[chosen, None]  # (B, T)
            ids = np.zeros(is_token.shape, np.int64)
            ids[is_token] = np.concatenate([rows[k] for k in chosen])
            log_p, _ = self.log_probs(ids.T.copy(), self.start.repeat(len(chosen), axis=0))
            totals[chosen] = (log_p * is_token.T[1:]).sum(axis=0)
        return totals

    def seconds_to_score(self, lines):
        """How long it takes to score each line by itself, once the lines are turned into ids."""
        rows = [self.ids(line + "\n") for line in lines]
        began = time.perf_counter()
        self.line_log_probs(rows)
        return time.perf_counter() - began
