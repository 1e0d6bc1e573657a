"""Dense layers as TensorFlow Lite files, and an interpreter for those files."""
