"""Memory, load and power of a block that one variant runs alone."""

from statistics import mean
from typing import TYPE_CHECKING, Optional

from edgebench.agent.benchmark_process import BenchmarkProcess, fresh_process
from edgebench.agent.channel import Message
from edgebench.agent.sensors.sampler import Sampler
from edgebench.api.driver import Series

if TYPE_CHECKING:
    from edgebench.api import timing

SLICE_S = 0.25
# Where power or GPU load can be read, the block goes on: meters average, and lag behind.
SETTLE_S = 1.0
MEASURED_S = 2.0
READINGS = 5
LIMIT_S = 15.0


class Usage:
    def __init__(self, spec: Message, sampler: Sampler) -> None:
        self._sampler = sampler
        with fresh_process(spec) as benchmark:
            with sampler.watching(benchmark.pid), sampler.hurrying():
                self._run(benchmark)
            self._accelerator_mb = sampler.accelerator_mb(benchmark.pid)
            self.parts = benchmark.parts()

    def summary(self) -> "timing.Usage":
        """To be asked when sampling has ended, as a sensor may yet prove faulty."""
        means = {name: self._mean(name) for name in self._sampler.awaited()}
        for name in (name for name, value in means.items() if value is None):
            self._sampler.note_silence(name)
        return {
            "cpu_percent": self._cpu_percent,
            "peak_memory_mb": self.peak_memory_mb,
            "accelerator_memory_mb": self._accelerator_mb,
            "gpu_percent": means.get("gpu_percent"),
            "power_w": means.get("power_w"),
            "power_source": self._sampler.power_source() if means.get("power_w") else None,
        }

    def _run(self, benchmark: BenchmarkProcess) -> None:
        self.span = [self._sampler.now()] * 2
        slices = []
        while True:
            slices.append(benchmark.usage(SLICE_S))
            self.span[1] = self._sampler.now()
            if self._is_long_enough():
                break
        self._cpu_percent = mean(each["cpu_percent"] for each in slices)
        self.peak_memory_mb: float = slices[-1]["peak_memory_mb"]

    def _is_long_enough(self) -> bool:
        seconds = self.span[1] - self.span[0]
        return seconds >= LIMIT_S or all(
            seconds >= SETTLE_S + MEASURED_S and len(self._settled(name)) > READINGS
            for name in self._sampler.awaited()
        )

    def _settled(self, name: str) -> Series:
        start, end = self.span
        return [each for each in self._sampler.series(name) if start + SETTLE_S <= each[0] <= end]

    def _mean(self, name: str) -> Optional[float]:
        """A reading stands for the time since the one before, so the first only marks the start."""
        readings = self._settled(name)
        if len(readings) < 2:
            return None
        pairs = zip(readings, readings[1:])
        area = sum((now - before) * value for (before, _), (now, value) in pairs)
        return round(area / (readings[-1][0] - readings[0][0]), 4)
