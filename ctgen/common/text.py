"""Converts nested values to JSON, and to rows for a terminal or a page."""

from collections.abc import Mapping

import msgspec


def to_builtin(value: object) -> object:
    """The JSON form of a numpy value or a path."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def encode_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=to_builtin))


def flatten_mapping(entries: Mapping[str, object], prefix: str = "") -> list[tuple[str, object]]:
    rows: list[tuple[str, object]] = []
    for key, value in entries.items():
        name = f"{prefix}{key}".replace("_", " ")
        if isinstance(value, Mapping) and any(isinstance(inner, Mapping | list) for inner in value.values()):
            rows += flatten_mapping(value, f"{name}: ")
        elif value not in (None, {}, [], ()):
            rows.append((name, _format_value(value)))
    return rows


def _format_value(value: object) -> str:
    if isinstance(value, Mapping):
        present = ((key.replace("_", " "), inner) for key, inner in value.items() if inner is not None)
        return ", ".join(f"{key} {_format_value(inner)}" for key, inner in present)
    if isinstance(value, list | tuple):
        return ", ".join(map(_format_value, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
