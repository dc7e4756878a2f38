"""Channels-last TIR kernels, shaped by the CPU's vector width and register count."""
