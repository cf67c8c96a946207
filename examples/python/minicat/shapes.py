"""Small parsers of JSON values. Each returns the value as we would write it, or raises."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

Shape = Callable[[Any], Any]


def of_type(kind: type) -> Shape:
    def parse(value: Any) -> Any:
        if type(value) is not kind:
            raise ValueError(f"{value!r:.60} is not of type {kind.__name__}")
        return value

    return parse


text, integer, boolean, array, fields = map(of_type, (str, int, bool, list, dict))


def satisfying(test: Callable[[str], object], expected: str) -> Shape:
    def parse(value: Any) -> Any:
        if not test(text(value)):
            raise ValueError(f"{value!r:.60} is not {expected}")
        return value

    return parse


def matching(pattern: str) -> Shape:
    return satisfying(re.compile(pattern).fullmatch, f"of the form {pattern}")


def nullable(shape: Shape) -> Shape:
    return lambda value: None if value is None else shape(value)


def list_of(shape: Shape) -> Shape:
    return lambda value: [shape(element) for element in array(value)]


def sorted_map(shape: Shape, key: Shape = text) -> Shape:
    return lambda value: {key(name): shape(value[name]) for name in sorted(fields(value))}


def record(defaults: dict[str, object] | None = None, /, **known: Shape) -> Shape:
    """An object with the known fields in their order, and then the unknown ones in theirs."""

    def parse(value: Any) -> Any:
        given = (defaults or {}) | fields(value)
        parsed = {}
        for name, shape in known.items():
            if name not in given:
                raise ValueError(f"{name} is missing")
            try:
                parsed[name] = shape(given.pop(name))
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return parsed | given

    return parse


def stamp(time: datetime) -> str:
    """The stored form of an instant."""
    if time.tzinfo is None:
        raise ValueError(f"{time} has no time zone")
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def instant(value: Any) -> str:
    return stamp(datetime.fromisoformat(text(value)))
