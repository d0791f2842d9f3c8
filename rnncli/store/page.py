"""A character language model as one web page, which needs no server and no Python."""

import base64
import hashlib
import html
import json
from importlib import resources
from string import Template
from typing import Any

import numpy as np

from rnncli import keys
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.options import DEFAULT_GUIDANCE
from rnncli.store import quantize

SCRIPTS = "page_network.js", "page.js"


def to_page(model: ModelData, title: str) -> bytes:
    """The page, with the model inside it in int8. It holds no words and no text of the corpus."""
    model.require_characters("a web page")
    files = resources.files(__package__)
    script = "\n".join((files / name).read_text("utf-8") for name in SCRIPTS)
    page = Template((files / "page.html").read_text("utf-8")).substitute(
        title=html.escape(title.encode(errors="replace").decode()),
        model=json.dumps(_as_json(quantize.in_int8(model))).replace("<", "\\u003c"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )
    return page.encode()


def _as_json(model: ModelData) -> dict[str, Any]:
    """What page_network.js reads. Each array is little-endian bytes in base64."""
    weights: dict[str, Any] = {}
    for name, W in model.params.items():
        if q := model.quantized.get(name):
            codes = quantize.pack_halves(q.codes) if q.bits == 4 else q.codes
            weights[name] = {"bits": q.bits, "length": q.codes.shape[1]}
            weights[name] |= {"codes": _array(codes), "scales": _array(q.scales)}
        else:
            weights[name] = _array(W)
    ids = np.min_scalar_type(-model.config.inputs)
    return {
        "config": keys.pick(model.config, keys.CONFIG + keys.NGRAM_CONFIG),
        "tokens": model.vocabulary.tokens,
        "lines": model.lines,
        "styles": model.styles,
        "guidance": DEFAULT_GUIDANCE,
        "weights": weights,
        "ngrams": None if model.ngrams is None else _array(model.ngrams.table.astype(ids)),
        "idBytes": ids.itemsize,
        "lineHashes": None if model.line_hashes is None else _array(model.line_hashes),
    }


def _array(A: Array) -> str:
    return _base64(A.astype(A.dtype.newbyteorder("<")).tobytes())


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
