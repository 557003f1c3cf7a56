"""PyTorch checkpoints, turned into ONNX networks with the fields of their cards."""
