"""The options of `target: cuda`, with their defaults."""

from dataclasses import dataclass
from typing import Self

from edgebench.api.backend import Options
from edgebench.errors import ConfigError

LIBRARY_NAMES = {"cudnn": "cuDNN", "cublas": "cuBLAS", "tensorrt": "TensorRT"}


@dataclass(frozen=True)
class Settings:
    libs: tuple[str, ...] = ()
    python: str | None = None
    opt_level: int = 3
    data_layout: str = "NHWC"
    nvcc: str | None = None
    device_nvcc: str | None = None

    @classmethod
    def of(cls, options: Options) -> Self:
        if "kernel_layout" in options:
            raise ConfigError("kernel_layout: has no effect with `target: cuda`; remove it")
        given = {key: value for key, value in options.items() if key != "target"}
        given["libs"] = tuple(name for name in LIBRARY_NAMES if name in given.get("libs", ()))
        if "tensorrt" in given["libs"]:
            given.setdefault("data_layout", "NCHW")
        return cls(**given)

    def __post_init__(self) -> None:
        if "tensorrt" in self.libs and len(self.libs) > 1:
            raise ConfigError("libs: tensorrt would leave the others nothing; list it alone")
        if "tensorrt" in self.libs and self.data_layout != "NCHW":
            raise ConfigError("data_layout: TVM hands TensorRT only NCHW; remove it")
        if self.nvcc and self.builds_on_device:
            other = "libs" if self.libs else "device_nvcc"
            raise ConfigError(
                f"nvcc: has no effect with `{other}`, as the device's own compiles the kernels"
            )

    @property
    def builds_on_device(self) -> bool:
        return bool(self.libs or self.device_nvcc)

    @property
    def library_names(self) -> str:
        return " and ".join(LIBRARY_NAMES[name] for name in self.libs)

    @property
    def channels_last(self) -> bool:
        return self.data_layout == "NHWC"

    @property
    def fuses_operators(self) -> bool:
        return self.opt_level >= 1

    @property
    def fuses_epilogues(self) -> bool:
        return self.opt_level >= 2

    @property
    def prefetches(self) -> bool:
        return self.opt_level >= 3
