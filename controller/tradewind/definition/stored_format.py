"""The format of a stored DAG version. A run keeps its version to its end, so each release reads every earlier format.

A change to the models that would refuse a stored version, or read it another way, adds a step to `UPGRADES`.
A new check that only refuses more needs none, provided that it is skipped for a `trusted` spec.
"""

from collections.abc import Callable
from typing import Any

from tradewind.definition.problems import Invalid, Problem

Spec = dict[str, Any]

UPGRADES: tuple[Callable[[Spec], Spec], ...] = ()  # the first turns format 1 into format 2
STORED_FORMAT = 1 + len(UPGRADES)


def upgraded(spec: Spec, stored_format: int) -> Spec:
    """Raises `Invalid`."""
    if stored_format > STORED_FORMAT:
        raise Invalid([Problem((), f"a newer Tradewind stored it, in format {stored_format}", "run that release")])
    for upgrade in UPGRADES[stored_format - 1 :]:
        spec = upgrade(spec)
    return spec
