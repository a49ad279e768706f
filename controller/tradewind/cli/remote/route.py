"""The way to an API."""

import re
from dataclasses import dataclass, field

from tradewind.cli.failures import BadInput
from tradewind.cli.remote.link import Link

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


@dataclass(frozen=True, slots=True)
class Route:
    link: Link
    prefix: str  # of every path
    token: str = field(repr=False)
    namespace: str
    place: str  # for prompts, such as "the context prod"


def checked_name(name: str, what: str) -> str:
    """The name of a namespace or a Service, which goes into paths."""
    if not _NAME.fullmatch(name):
        raise BadInput(f"{name!r} cannot be {what}; use up to 63 lower-case letters, digits and hyphens")
    return name
