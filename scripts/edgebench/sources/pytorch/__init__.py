"""PyTorch: exported programs, TorchScript, functions, timm and torchvision."""

import logging

# It warns that Triton is missing, which the lock leaves out.
logging.getLogger("torch.utils.flop_counter").setLevel(logging.ERROR)
