"""Reads a config file strictly: Snakemake names no line of a mistake, and of two models with one
name it keeps the last. It reads --configfile before the Snakefile, so `run` checks that first."""

import sys
from pathlib import Path
from typing import Any

import yaml

from edgebench.errors import ConfigError

DEEPEST = 20  # a study needs 8


class _StrictLoader(yaml.SafeLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.depth == DEEPEST:
            problem = f"it is nested more than {DEEPEST} deep"
            raise yaml.MarkedYAMLError(None, None, problem, self.peek_event().start_mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value!r} is there twice", key.start_mark
                )
            seen.add(key.value)
        return node


def read_config(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8")
        # JSON is YAML, but for its tabs.
        config = yaml.load(text.expandtabs(1) if path.suffix == ".json" else text, _StrictLoader)
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"{path} is not valid YAML: {_cause(error)}.") from None
    if not isinstance(config, dict):
        raise ConfigError(f"{path} must hold keys and values, `models` among them.")
    return config


def _cause(error: Exception) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return " ".join(str(error).split())
    mark, cause = error.problem_mark, error.problem
    if cause and "'\\t'" in cause:
        cause = "a tab is used where YAML needs spaces"
    elif error.context and "double-quoted" in error.context and "escape" in str(cause):
        cause = "a backslash needs single quotes or none"
    return f"line {mark.line + 1}, column {mark.column + 1}: {cause}"


if __name__ == "__main__":
    try:
        for name in sys.argv[1:]:
            read_config(Path(name))
    except ConfigError as fault:
        print(f"edgebench: {fault}", file=sys.stderr)
        sys.exit(2)
