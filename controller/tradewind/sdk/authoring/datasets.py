"""Datasets for `outlets`, `inlets` and `schedule`, where `&` and `|` combine them."""

from __future__ import annotations


class Condition:
    def __init__(self, expression: str) -> None:
        self.expression = expression

    def __and__(self, other: Condition) -> Condition:
        return Condition(f"({self.expression} & {other.expression})")

    def __or__(self, other: Condition) -> Condition:
        return Condition(f"({self.expression} | {other.expression})")


class Dataset(Condition):
    """By its URI, or by the name of its resource."""

    def __init__(self, name: str = "", uri: str = "") -> None:
        self.uri = uri or name
        super().__init__(f'"{self.uri}"' if "'" in self.uri else f"'{self.uri}'")

    def __repr__(self) -> str:
        return f"Dataset({self.uri!r})"


Asset = Dataset  # as Airflow 3 calls it
