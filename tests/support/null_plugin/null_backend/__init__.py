"""ONNX Runtime, with a compiler that fails as $NULL_FAULT says. No job tracks that variable."""
