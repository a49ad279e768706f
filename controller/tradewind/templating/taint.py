"""Follows secrets through one rendering, erring on the side of calling a thing sensitive.

Values carry no mark. Instead every read of a secret is counted, and an expression is sensitive if the count rose while
it was evaluated. A name assigned from such an expression counts as a read whenever it is loaded.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


class Taint:
    def __init__(self) -> None:
        self.secrets: set[str] = set()
        self.plain: set[str] = set()  # came with a secret, and is none by itself
        self.controls_flow = False  # a secret decided which of the author's text is printed
        self._reads = 0
        self._open: list[int] = []  # the count at the start of each expression being evaluated
        self._names: set[str] = set()
        self._spread = False  # a secret may have been put into any list, mapping or namespace

    def read(self, secrets: Iterable[str] = ()) -> None:
        self.secrets.update(secrets)
        self._reads += 1
        if not self._open:  # neither printed nor assigned: the test of an `if`, the items of a `for`
            self.controls_flow = True

    def begin(self) -> None:
        self._open.append(self._reads)

    def end(self) -> bool:
        """Whether the expression begun last depends on a secret."""
        return self._open.pop() < self._reads

    def end_assignment(self, names: Iterable[str]) -> None:
        if self.end():
            self._names.update(names)

    def follow(self, call: Callable[[], T]) -> T:
        """Makes what a macro or a snippet reads count as read where it is used."""
        self.begin()
        result = call()
        if self.end():
            self.read()
        return result

    def load(self, name: str, *, local: bool) -> None:
        if self._spread or name in self._names or (local and self.controls_flow):
            self.read()

    def mutate(self) -> None:
        self._spread = self._reads > 0

    @property
    def in_hand(self) -> bool:
        """Whether the code now running may hold a secret, so that its error may too."""
        return self.controls_flow or any(count < self._reads for count in self._open)
