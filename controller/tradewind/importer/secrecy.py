"""The secrets that an import knows of, and the one mask for all that it prints and writes."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from tradewind.importer.inside.credentials import looks_random, secrets_under
from tradewind.importer.loader import Description, Source
from tradewind.templating.masking import mask, secrets_in


class Secrets:
    def __init__(self, origins: Mapping[str, str]) -> None:
        """`origins` says where each secret is from."""
        self._origins = origins
        self._parts = {secret: tuple(secrets_in(secret)) for secret in origins}
        self._all = tuple({part for parts in self._parts.values() for part in parts})

    def masked(self, text: str) -> str:
        return mask(text, self._all)

    def found_in(self, text: str) -> Iterator[tuple[str, str]]:
        """Each secret that the mask would hide in the text, with its origin."""
        if self.masked(text) != text:
            yield from (it for it in self._origins.items() if mask(text, self._parts[it[0]]) != text)


def in_the_environment() -> dict[str, str]:
    """A library may quote a secret that no DAG file reads. A plain word is left out: it would blank out messages."""
    found = (
        (text, name) for name, value in os.environ.items() for text, is_sure in secrets_under(name, value) if is_sure
    )
    return {text: f"the environment variable {name}" for text, name in found if not text.isalpha()}


def for_messages(description: Description, given: Mapping[str, str | None]) -> Secrets:
    """`given` are the values that the file was loaded with. A process that crashes reports none of them."""
    variables = {text: f"the Variable {key}" for key, value in given.items() for text, _ in secrets_under(key, value)}
    return Secrets(in_the_environment() | variables | description.credentials)


def for_resources(description: Description, source: Source) -> Secrets:
    """A password such as `postgres` is a coincidence in an id or a tag, if the project's code spells that word out."""
    code = source.name
    for file in description.used or ():
        with suppress(OSError):
            code += Path(file).read_text(errors="replace") if file.endswith(".py") else ""
    credentials = description.credentials.items()
    return Secrets({text: origin for text, origin in credentials if looks_random(text) or text not in code})
