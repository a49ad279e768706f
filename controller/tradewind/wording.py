"""What the command line, the pages and the store share about text for people."""

from typing import Annotated

Quoted = Annotated[str, "may quote a task's output or a user's input, and so hold any character"]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_units(size: float) -> str:
    """Of bytes."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024 or unit == "GiB":
            break
        size /= 1024
    return f"{round(size, 1):g} {unit}"
