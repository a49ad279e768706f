"""`tradewind files`."""

import os
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import typer

from tradewind.cli.commands import group
from tradewind.cli.failures import BadInput, Failure
from tradewind.cli.options import DagId, MapIndex, Output, Run, TaskId
from tradewind.cli.output import Format, eprint, show
from tradewind.cli.remote.api import Api, Json, path, task_path
from tradewind.cli.target import connect
from tradewind.wording import counted, in_units


def list_files(
    ctx: typer.Context,
    dag_id: DagId,
    task_id: TaskId,
    run: Run,
    map_index: MapIndex = None,
    output: Output = Format.TABLE,
) -> None:
    """List a task's outputs, and the tables, arrays and files in its results."""
    found = connect(ctx).items(task_path(dag_id, run, task_id, "files"), map_index=map_index)
    rows = found if output.is_structured else [file | {"size": in_units(file["size"])} for file in found]
    show(rows, "path size rows", output, f"{task_id} has left no files")


def get(
    ctx: typer.Context,
    dag_id: DagId,
    task_id: TaskId,
    run: Run,
    patterns: Annotated[list[str] | None, typer.Argument(help="Files, folders or patterns. Default: all.")] = None,
    to: Annotated[str, typer.Option("--to", help="The folder to put them in, or - to print them.")] = ".",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
    map_index: MapIndex = None,
) -> None:
    """Download a task's files."""
    api = connect(ctx)
    chosen = _matching(api.items(task_path(dag_id, run, task_id, "files"), map_index=map_index), patterns or ["*"])
    blobs = _Blobs(api, dag_id)
    if to == "-":
        sys.stdout.buffer.writelines(chunk for file in chosen for chunk in blobs.read(file))
        return
    try:
        for target, file in [(_target(Path(to), file["path"], overwrite), file) for file in chosen]:
            _save(target, blobs.read(file))
    except OSError as error:
        raise Failure(f"cannot write {error.filename or to}: {error.strerror}") from None
    eprint(f"saved {counted(len(chosen), 'file')} in {to}, {in_units(sum(file['size'] for file in chosen))}")


class _Blobs:
    """Keeps the last answer, since small files share one."""

    def __init__(self, api: Api, dag_id: str) -> None:
        self._api, self._dag_id = api, dag_id
        self._blob, self._start, self._data = "", 0, b""

    def read(self, file: Json) -> Iterator[bytes]:
        at, end = file["offset"], file["offset"] + file["size"]
        while at < end:
            if file["blob"] != self._blob or not 0 <= at - self._start < len(self._data):
                self._data = self._api.poll(path("dags", self._dag_id, "blobs", file["blob"]), offset=at)
                self._blob, self._start = file["blob"], at
            if not (chunk := self._data[at - self._start : end - self._start]):
                raise Failure(f"{file['path']} is longer than its blob; clear the task that made it")
            at += len(chunk)
            yield chunk


def _matching(files: list[Json], patterns: list[str]) -> list[Json]:
    chosen: dict[str, Json] = {}
    for pattern in patterns:
        inside = pattern.rstrip("/") + "/"
        if not (
            found := [it for it in files if f"{it['path']}/".startswith(inside) or fnmatchcase(it["path"], pattern)]
        ):
            raise Failure(f"no file matches {pattern}; see `tradewind files list`" if files else "it has left no files")
        chosen |= {file["path"]: file for file in found}
    return list(chosen.values())


def _target(folder: Path, name: str, overwrite: bool) -> Path:
    """A task chose the name, so it is not trusted."""
    if "\0" in name or not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise Failure(f"{name!r} would lie outside {folder}; print it with --to -")
    if os.path.lexists(folder / name) and not overwrite:
        raise BadInput(f"{folder / name} exists, so nothing was saved; add --overwrite, or choose a folder with --to")
    return folder / name


def _save(target: Path, chunks: Iterator[bytes]) -> None:
    """All of it or none."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".tradewind-{os.getpid()}.part")
    try:
        with draft.open("wb") as stream:
            stream.writelines(chunks)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


app = group("Work with the files that tasks leave.", {"list": list_files, "get": get})
