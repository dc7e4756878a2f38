"""Work on ONNX graphs: simplify, count, calibrate, quantize."""
