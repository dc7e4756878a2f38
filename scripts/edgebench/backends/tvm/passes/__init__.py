"""Rewrites that turn an ONNX graph into fused kernels. What they leave alone, TVM imports."""
