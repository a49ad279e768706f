"""Makes users' text fit to show."""

import re

# Terminal escapes: control sequences, operating system commands, and the short ones.
_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
# Controls but for tab and newline, the marks that reorder text, and surrogates, which UTF-8 cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", "\n".join(_ANSI.sub("", text).splitlines()))


def one_line(text: str, limit: int = 250) -> str:
    return clip(" ".join(printable(text).split()), limit)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
