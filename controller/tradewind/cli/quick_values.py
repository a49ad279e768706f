"""Spares simple arguments Typer's conversion, which loads Pydantic and so adds half again to a command's time.

This leans on Typer's internals, which is why its minor version is pinned.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any


class _QuickConversion:
    """Takes what is plainly right. Anything else goes to Typer, so errors are always its own."""

    def __init__(self, param: Any) -> None:
        self._descriptor, self._in_full = param.type_descriptor, param.get_runtime_param

    def coerce(self, value: Any, **where: Any) -> Any:
        kind = self._descriptor.annotation
        if value is None or (kind in (str, bool) and isinstance(value, kind) and str(value).isascii()):
            return value
        if isinstance(kind, type) and issubclass(kind, StrEnum) and value in list(kind):
            return kind(value)
        return self._in_full().coerce(value, **where)


def convert_quickly(params: Iterable[Any]) -> None:
    for param in params:
        conversion = _QuickConversion(param)
        param.get_runtime_param = lambda conversion=conversion: conversion
