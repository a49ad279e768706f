"""What the command line, the pages and the store share about text for people."""

from typing import Annotated

Quoted = Annotated[str, "may quote a task's output or a user's input, and so hold any character"]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
