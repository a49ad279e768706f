"""Files and folders in a blob: their contents end to end, and then an index with a line of JSON for each."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tradewind.sdk.blobs import Reader, Writer

FILE_LIMIT = 100_000
FOLDER = -1  # in place of a size
_READ_SIZE = 2**20


class CannotStore(ValueError):
    pass


def matching(root: Path, patterns: Sequence[str], but: Collection[str] = ()) -> list[str]:
    """A pattern takes in one of the folders in `but` only if it begins with that name."""
    names = []
    for pattern in patterns:
        is_plain = pattern != "." and os.path.lexists(root / pattern)
        found = [root / pattern] if is_plain else list(root.glob("*" if pattern == "." else pattern))
        relative = [path.relative_to(root) for path in found if path != root]
        left_out = set(but) - {pattern.partition("/")[0]}
        if not (matched := [str(path) for path in relative if path.parts[0] not in left_out]):
            there = ", ".join(sorted(set(os.listdir(root)) - set(but))[:10]) or "nothing"  # noqa: PTH208
            raise CannotStore(f"its output {pattern} is missing; its folder holds {there}")
        names += matched
    return names


def write(writer: Writer, root: Path, names: Sequence[str]) -> dict[str, Any]:
    """Returns what `extract` needs."""
    entries: dict[str, int] = {}  # the mode of each
    root = root.resolve()
    for name in names:
        _gather(root, name, entries, ())
    start, lines = writer.tell(), []
    for name in sorted(entries):
        before = writer.tell()
        if not stat.S_ISDIR(entries[name]):
            with open(f"{root}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                while chunk := file.read(_READ_SIZE):
                    writer.write(chunk)
        size = FOLDER if stat.S_ISDIR(entries[name]) else writer.tell() - before
        lines.append(json.dumps([name, size, bool(entries[name] & stat.S_IXUSR)]) + "\n")
    size, count = writer.tell() - start, sum(not stat.S_ISDIR(mode) for mode in entries.values())
    return {"offset": start, "size": size, "count": count, "index": writer.write("".join(lines).encode())}


def extract(reader: Reader, tree: dict[str, Any], root: Path) -> None:
    index = bytes(reader.read(tree["offset"] + tree["size"], tree["index"]))
    chunks, chunk, made = reader.chunks(tree["offset"], tree["size"]), memoryview(b""), set()
    root.mkdir(parents=True, exist_ok=True)
    for name, size, is_executable in map(json.loads, index.splitlines()):
        if name.startswith("/") or ".." in name.split("/"):
            raise ValueError(f"the stored file {name} would lie outside its folder")
        if (folder := name if size == FOLDER else name.rpartition("/")[0]) not in made:
            (root / folder).mkdir(parents=True, exist_ok=True)
            made.add(folder)
        if size != FOLDER:
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
            with open(os.open(f"{root}/{name}", flags, 0o777 if is_executable else 0o666), "wb", buffering=0) as file:  # noqa: PTH123
                while size:
                    chunk = chunk or next(chunks)
                    written = file.write(chunk[:size])
                    chunk, size = chunk[written:], size - written


def _gather(root: Path, name: str, entries: dict[str, int], above: tuple[str, ...]) -> None:
    """A link is stored as what it leads to."""
    path = f"{root}/{name}"
    mode = os.lstat(path).st_mode
    if stat.S_ISLNK(mode) or not above:  # the first name may lead through a link
        if not PurePosixPath(target := os.path.realpath(path)).is_relative_to(root):
            raise CannotStore(f"{name} is a link that leaves its folder; copy the file instead")
        if target in above or not os.path.exists(target):  # noqa: PTH110
            raise CannotStore(f"{name} is a link that leads nowhere, or in a circle")
        mode = os.stat(path).st_mode  # noqa: PTH116
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise CannotStore(f"{name} is neither a file nor a folder")
    entries[name] = mode
    if len(entries) > FILE_LIMIT:
        raise CannotStore(f"it is past the limit of {FILE_LIMIT:,} files; put them in an archive")
    if stat.S_ISDIR(mode):
        above = (*above, os.path.realpath(path))
        for child in os.listdir(path):  # noqa: PTH208
            _gather(root, f"{name}/{child}", entries, above)
