"""Rendered text that remembers which parts the author wrote and which are values."""

from collections.abc import Iterable
from typing import NamedTuple


class Piece(NamedTuple):
    text: str
    code: bool = False  # part of the script: written by the author, or marked `| raw`
    sensitive: bool = False
    line: int | None = None
    written: bool = False  # stands in the template's source
    typed: bool = False  # the JSON of a native template's value


class Spliced(str):
    """Any operation on it gives an ordinary string, which counts as one value."""

    _pieces: tuple[Piece, ...]  # private, so out of a template's reach

    @staticmethod
    def of(*pieces: Piece) -> "Spliced":
        spliced = Spliced(pieces[0].text if len(pieces) == 1 else "".join(piece.text for piece in pieces))
        spliced._pieces = pieces
        return spliced

    def __str__(self) -> str:
        return self  # Jinja calls str() on all that it prints


def pieces_of(text: str) -> tuple[Piece, ...]:
    return text._pieces if isinstance(text, Spliced) else (Piece(text),)


def splice(texts: Iterable[str]) -> Spliced:
    return Spliced.of(*(piece for text in texts for piece in pieces_of(text)))
