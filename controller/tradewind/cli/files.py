"""Reading and writing the files of `import` and `export`."""

import os
import stat
import sys
from pathlib import Path

from tradewind.cli.failures import BadInput, Failure
from tradewind.formats.documents import Document

MAX_FILE_BYTES = 16 * 2**20
STANDARD_STREAM = Path("-")


def read(file: Path) -> Document:
    try:
        if file == STANDARD_STREAM:
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with file.open("rb") as stream:
                data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise BadInput(f"{file}: is larger than the limit of 16 MiB; split it up")
        return Document(str(file), data)
    except OSError as error:
        raise BadInput(f"{file}: cannot be read: {error.strerror}; check the path") from None


def write(file: Path, text: str, *, secret: bool = False) -> None:
    """A file that holds secrets is readable by its owner alone before any is written, even if it was there."""
    if file == STANDARD_STREAM:
        sys.stdout.write(text)
        return
    try:
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600 if secret else 0o666)
        with os.fdopen(descriptor, "w", encoding="utf-8") as stream:
            if secret and stat.S_ISREG(os.fstat(descriptor).st_mode):
                os.fchmod(descriptor, 0o600)
            stream.write(text)
    except OSError as error:
        raise Failure(f"{file}: cannot be written: {error.strerror}; check the path") from None
