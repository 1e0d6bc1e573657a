"""Dense networks in ONNX, as PyTorch, Keras and scikit-learn export them."""

from ctgen.formats.onnx.graph import ImportedNetwork, read_onnx
from ctgen.formats.onnx.reference import run_reference

__all__ = ["ImportedNetwork", "read_onnx", "run_reference"]
