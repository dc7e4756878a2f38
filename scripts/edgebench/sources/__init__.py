"""One module for each model format; each exports ONNX."""
