"""The formats that a model can come in; each exports ONNX."""
