"""A backend's entry in the config."""

import json
from pathlib import Path
from typing import Any

from edgebench.api.backend import Backend, Options
from edgebench.backends.registry import BACKENDS
from edgebench.engine.environments import lock_file, locked_versions
from edgebench.errors import ConfigError
from edgebench.files import read_json
from edgebench.study.config.loading import existing_path
from edgebench.study.config.validation import schema_with_tasks, validate

NO_OPTIONS = {"type": "object", "additionalProperties": False, "properties": {}}


def build_backend(name: str, entry: dict[str, Any], folders: list[Path]) -> Backend:
    where, backend = f"backends.{name}", BACKENDS[entry["use"]]
    options = {key: value for key, value in entry.items() if key != "use"}
    if backend.options_schema and not backend.options_schema.is_file():
        raise ConfigError(f"{where}: its options' schema, {backend.options_schema}, is missing.")
    if options:
        backend = _configured(name, backend, options, folders)
    _require_lock(where, backend.environment)
    return backend


def _require_lock(where: str, environment: str) -> None:
    lock = lock_file(environment)
    if not (lock.is_file() and lock.with_suffix(".in").is_file()):
        raise ConfigError(f"{where}: its lock {environment!r} is missing, or the .in beside it.")
    if "numpy" not in locked_versions(environment):
        raise ConfigError(f"{where}: its lock {environment!r} must pin numpy, with hashes.")


def _configured(name: str, backend: Backend, options: Options, folders: list[Path]) -> Backend:
    where, schema = f"backends.{name}", options_schema(backend)
    known = schema | {"properties": {"use": {}, **schema["properties"]}}
    validate(options, known, ["backends", name])
    settled = _settle(options, schema, folders, where)
    try:
        return backend.with_options(settled)
    except ConfigError as error:
        raise ConfigError(f"{where}.{error}") from None


def options_schema(backend: Backend) -> dict[str, Any]:
    return read_json(backend.options_schema) if backend.options_schema else NO_OPTIONS


def whole_schema() -> dict[str, Any]:
    """For editors: the config's schema, with each backend's options under its name or `use`."""
    schema = schema_with_tasks()
    definitions, named = schema["$defs"], {}
    for name, backend in BACKENDS.loadable().items():
        # Its own references start from its own root.
        text = json.dumps(options_schema(backend)).replace('"#/', f'"#/$defs/{name}_options/')
        options = {key: value for key, value in json.loads(text).items() if key != "$schema"}
        options["properties"]["use"] = {"const": name}
        definitions[f"{name}_options"] = options | {"type": ["object", "null"]}
        named[name] = {"$ref": f"#/$defs/{name}_options"}
    definitions["backend"]["properties"]["use"] = {"enum": list(named)}
    definitions["backend"]["allOf"] = [
        {"if": {"required": ["use"], "properties": {"use": {"const": name}}}, "then": reference}
        for name, reference in named.items()
    ]
    schema["properties"]["backends"] |= {"properties": named, "items": {"enum": list(named)}}
    return schema


def _settle(value: Any, schema: Any, folders: list[Path], where: str) -> Any:
    """Finds the user's files. To a schema 1.0 is an integer, and to a vendor's tool it is not."""
    if not isinstance(schema, dict):
        return value
    if isinstance(value, dict):
        named, others = schema.get("properties", {}), schema.get("additionalProperties")
        return {
            key: _settle(each, named.get(key, others), folders, f"{where}.{key}")
            for key, each in value.items()
        }
    if isinstance(value, str) and schema.get("format") == "host-path":
        return str(existing_path(value, folders, where, is_folder=None))
    if isinstance(value, float) and (schema.get("type") == "integer" or "enum" in schema):
        return int(value)
    return value
