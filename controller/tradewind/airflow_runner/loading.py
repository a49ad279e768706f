"""Finds and loads DAG files by Airflow's own rules, whatever its version."""

from __future__ import annotations

import gc
import inspect
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

_FRAME = re.compile(r'^ +File "(.+)", line (\d+).*(?:\n {4}.*)*', re.MULTILINE)


def first_found(name: str, *modules: str) -> Any:
    """Something that has moved between versions, from the first of these modules that has it."""
    for module in modules[:-1]:
        try:
            return getattr(import_module(module), name)
        except (ImportError, AttributeError):
            continue
    return getattr(import_module(modules[-1]), name)


def dag_files(folder: str) -> list[str]:
    """The files that `.airflowignore` leaves, outside hidden folders and virtual environments."""
    from airflow.configuration import conf

    find = first_found("find_path_from_directory", "airflow._shared.module_loading", "airflow.utils.file")
    files = map(Path, find(folder, ".airflowignore", conf.get("core", "dag_ignore_file_syntax")))
    return sorted(str(file) for file in files if file.suffix in (".py", ".zip") and not _is_aside(file, Path(folder)))


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For imports, whose objects the collector would scan again and again, copying their pages in a fork."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@cache
def the_bag() -> Any:
    """A process loads one file at most, so forks can share an empty DagBag, made beforehand."""
    bag = first_found("DagBag", "airflow.dag_processing.dagbag", "airflow.models.dagbag")
    examples = {"include_examples": False} if "include_examples" in inspect.signature(bag).parameters else {}
    return bag(dag_folder=os.devnull, collect_dags=False, **examples)


def load_dags(file: str, folder: str, *, safe_mode: bool = False) -> tuple[list[Any], list[str]]:
    """The file's DAGs by id, and its errors. With `safe_mode`, a file that Airflow takes for no DAG file is not run."""
    from airflow import settings

    os.environ["AIRFLOW__CORE__DAGS_FOLDER"] = settings.DAGS_FOLDER = folder
    if folder not in sys.path:
        sys.path.append(folder)
    _spare_the_database()
    bag = the_bag()
    with _without_a_segfault_handler():
        bag.process_file(file, safe_mode=safe_mode)
    dags = [dag for _, dag in sorted(bag.dags.items()) if getattr(dag, "parent_dag", None) is None]
    return dags, [_summary(error, folder) for error in bag.import_errors.values()]


@contextmanager
def _without_a_segfault_handler() -> Iterator[None]:
    """Airflow 3 handles SIGSEGV in Python, so the faulty instruction would be tried again for ever."""
    usual = signal.signal
    vars(signal)["signal"] = lambda number, handler: None if number == signal.SIGSEGV else usual(number, handler)
    try:
        yield
    finally:
        vars(signal)["signal"] = usual


def _spare_the_database() -> None:
    """Airflow 2 queries its database as soon as a file names a dataset alias or a sub-DAG's pool."""
    from airflow import __version__

    if __version__.startswith("2."):
        vars(import_module("airflow.datasets"))["expand_alias_to_datasets"] = lambda *args, **kwargs: []
        import_module("airflow.operators.subdag").SubDagOperator._validate_pool = lambda *args, **kwargs: None


def _is_aside(file: Path, folder: Path) -> bool:
    inner = file.relative_to(folder)
    hidden = any(part.startswith(".") for part in inner.parts)
    return hidden or any((folder / parent / "pyvenv.cfg").exists() for parent in inner.parents)


def _summary(traceback: str, folder: str) -> str:
    """The exception, and the last line of the user's own that led to it."""
    frames = list(_FRAME.finditer(traceback))
    message = traceback[frames[-1].end() if frames else 0 :].strip()
    if message.startswith("sqlalchemy.exc.OperationalError: (sqlite3.OperationalError) no such table"):
        message = "it queries Airflow's database as it loads, and there is none; remove the query"
    own = [frame for frame in frames if Path(frame[1]).is_relative_to(folder)]
    return f"{message} (at {os.path.relpath(own[-1][1], folder)}:{own[-1][2]})" if own else message
