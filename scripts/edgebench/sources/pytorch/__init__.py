"""PyTorch: exported programs, TorchScript, functions, timm and torchvision."""
