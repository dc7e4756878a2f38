"""What a stage is given. The planner builds it, and the wrapper adds the files of the rule."""

import importlib
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from typing import Any, ClassVar, dataclass_transform


class Role(Enum):
    SETTING = auto()  # a JSON value; the job runs again when it changes
    UNTRACKED = auto()  # a JSON value that cannot change the result
    INPUT = auto()
    UNTRACKED_INPUT = auto()  # a file that only saves work: the result serves without it, too
    OUTPUT = auto()
    ROW = auto()  # an output that tells of the job's failure, too


REQUIRED: Any = object()


def input_file(default: Any = REQUIRED, *, tracked: bool = True) -> Any:
    """The rule's input of this name. It has a default where the rule may leave it out."""
    role = Role.INPUT if tracked else Role.UNTRACKED_INPUT
    return field(default=default, metadata={"role": role})


def output_file(*, is_row: bool = False) -> Any:
    """Where to write the rule's output of this name."""
    return field(default=REQUIRED, metadata={"role": Role.ROW if is_row else Role.OUTPUT})


def untracked() -> Any:
    return field(default=None, metadata={"role": Role.UNTRACKED})


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Request:
    """Each subclass is a frozen, keyword-only dataclass."""

    rule: ClassVar[str]  # and so its module in stages/
    stage: ClassVar[str]  # in messages and `timeouts`

    def __init_subclass__(cls, rule: str = "", stage: str = "") -> None:
        cls.rule, cls.stage = rule, stage or rule
        dataclass(frozen=True, kw_only=True)(cls)

    @classmethod
    def module(cls) -> str:
        return f"edgebench.stages.{cls.rule}"

    @classmethod
    def names(cls, *roles: Role) -> list[str]:
        every = fields(cls)  # type: ignore[arg-type]
        return [each.name for each in every if each.metadata.get("role", Role.SETTING) in roles]

    def values(self, role: Role) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.names(role)}

    def run(self) -> None:
        importlib.import_module(self.module()).run(self)
