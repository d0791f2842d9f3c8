"""Files: models and vocabularies as .npz, ONNX graphs, and writing without loss."""
