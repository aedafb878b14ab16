"""Deciding pairs: rules first, then a cross-encoder in ONNX Runtime."""
