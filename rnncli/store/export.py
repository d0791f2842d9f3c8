"""Exporting a model, in the format that the output's name asks for."""

from pathlib import Path

from rnncli.model_data import ModelData
from rnncli.options import FilePath
from rnncli.store import atomic, word2vec
from rnncli.store.onnx import to_onnx


def export_model(model: ModelData, path: FilePath, force: bool) -> Path | None:
    """Write the input vectors or an ONNX graph. An earlier file is kept as by `atomic.write`."""
    if word2vec.is_vectors_path(path):
        return atomic.write(path, lambda file: word2vec.write_vectors(model, file), force)
    graph = to_onnx(model)
    return atomic.write(path, lambda file: file.write(graph), force)
