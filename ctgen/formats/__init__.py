"""Other people's files: COMTRADE, tables, ONNX and TFLite."""
