"""Small PyTorch models, as a user's file has them. Runs in the pytorch environment."""

from collections import namedtuple

import torch
from torch import nn

Pair = namedtuple("Pair", ["scores", "x"])


def classifier(depth=3):
    """In training mode, as every new module is."""
    torch.manual_seed(1)
    layers = nn.Conv2d(depth, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.AdaptiveAvgPool2d(1)
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(), nn.Linear(4, 3))


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(2)
        self.embedding = nn.Embedding(5, 4)

    def forward(self, tokenIds, weights, gain: float = 2.0):
        states = self.embedding(tokenIds) * weights[..., None] * gain
        return {"mean": states.mean(1), "embedding": states}


class Nested(nn.Module):
    def forward(self, x, extras, unused, flag):
        total = x + extras["offset"] * (2 if flag else 3)
        return Pair(total, x), None, [total, total.argmax(1)]


class Branching(nn.Module):
    def forward(self, x, unused):
        return x * 2 if x.sum() > 0 else -x


class Unconvertible(nn.Module):
    def forward(self, x):
        return torch.linalg.eigvalsh(x)


def grey():
    return nn.DataParallel(classifier(depth=1).half())


def around_torchscript():
    return nn.Sequential(nn.ReLU(), torch.jit.script(classifier()))


def text():
    return Text()


def nested():
    x = torch.ones(2, 3)
    return Nested(), (x, {"offset": x}, torch.ones(5), True)


def branching():
    return Branching(), {"x": torch.ones(1, 3), "unused": torch.ones(2, dtype=torch.int32)}


def unconvertible():
    return Unconvertible(), torch.eye(3)


def weights_only():
    return classifier().state_dict()
