"""Tables, files and cached tasks, each beside its peers in one run."""

import asyncio
import os
import resource
import subprocess
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from benchmarks.figures import Figures, compare
from benchmarks.rig import running
from tests.servers import airflow
from tests.servers.s3 import S3Server, environment_for

PEERS = Path(__file__).with_name("data_peers")
TABLES = ("pandas", "pyarrow")
_ROUNDS = 3
_SMALL_FILES, _SMALL_SIZE = 5000, 10_000
# Each prints its seconds and its peak memory.
_TIMED = """
import resource, time
from pathlib import Path
from tradewind.sdk import get_context
ti, began = get_context()["ti"], time.monotonic()
{work}
Path(note).write_text(f"{{time.monotonic() - began}} {{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}}")
"""


async def tables() -> Figures:
    """From the return of one task's function to the call of the next. Each system stores in a local folder."""
    metaflow = airflow.venv("metaflow", "metaflow", *TABLES, compiled=True, program="metaflow") / "bin/python"
    with_tables = airflow.venv("airflow-tables", f"apache-airflow=={airflow.VERSIONS[3]}", *TABLES, compiled=True)
    pool = {"workerPool": "tables"}
    use = {"callable": "table:use", "kwargs": {"table": "{{ ti.xcom_pull('make') }}"}}
    figures: Figures = {}
    for size in (50, 500):
        with TemporaryDirectory() as folder:
            env = {"MEGABYTES": str(size), "NOTES": folder, "PYTHONPATH": str(PEERS)}
            tasks = [
                {"id": "make", "python": {"callable": "table:make"}},
                {"id": "use", "dependsOn": "make", "python": use},
            ]
            of_airflow = (
                airflow.environment(folder)
                | env
                | {
                    "AIRFLOW__CORE__DAGS_FOLDER": str(PEERS / "on_airflow.py"),
                    "AIRFLOW__CORE__XCOM_BACKEND": "airflow.providers.common.io.xcom.backend.XComObjectStorageBackend",
                    "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_PATH": f"file://{folder}/xcoms",
                    "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_THRESHOLD": "0",
                }
            )
            _run([with_tables / "bin/airflow", "db", "migrate"], folder, of_airflow)
            times: dict[str, list[float]] = {"ours": [], "Airflow": [], "Metaflow": []}
            spec = {"defaultArgs": pool | {"env": env}, "tasks": tasks}
            async with running({"table": spec}, in_folder=True, pools={"tables": {"preload": list(TABLES)}}) as rig:
                for _ in range(_ROUNDS):
                    await rig.time_runs("table", 1)
                    times["ours"].append(_hand_over(folder))
                    _run([with_tables / "bin/python", PEERS / "on_airflow.py"], folder, of_airflow)
                    times["Airflow"].append(_hand_over(folder))
                    _run(
                        [metaflow, PEERS / "on_metaflow.py", "--no-pylint", "run"], folder, env | {"USER": "benchmark"}
                    )
                    times["Metaflow"].append(_hand_over(folder))
            for peer in ("Airflow", "Metaflow"):
                figures[f"A table of {size} MB, beside {peer}"] = compare("ms", times["ours"], times[peer], peer)
    return figures


async def files() -> Figures:
    """Through MinIO, beside obstore called directly."""
    figures: Figures = {}
    for title, count, size in (("A file of 1 GiB", 1, 2**30), (f"{_SMALL_FILES:,} files", _SMALL_FILES, _SMALL_SIZE)):
        with S3Server() as s3, TemporaryDirectory() as folder, _storing_in(s3) as store:
            source, notes = Path(folder, "source"), {way: Path(folder, way) for way in ("up", "down")}
            _fill(source, count, size)
            works = {"up": f"ti.xcom_push('files', Path({str(source)!r}))", "down": "ti.xcom_pull('up', key='files')"}
            tasks: list[dict[str, Any]] = [
                {"id": way, "python": {"source": _TIMED.format(work=work), "kwargs": {"note": str(notes[way])}}}
                for way, work in works.items()
            ]
            ours: dict[str, list[float]] = {"up": [], "down": []}
            theirs: dict[str, list[float]] = {"up": [], "down": []}
            peak = 0.0
            async with running({"files": {"tasks": [tasks[0], tasks[1] | {"dependsOn": "up"}]}}) as rig:
                for _ in range(_ROUNDS):
                    await rig.time_runs("files", 1)
                    for way in ours:
                        seconds, memory = map(float, notes[way].read_text().split())
                        ours[way].append(count * size / 2**20 / seconds)
                        theirs[way].append(count * size / 2**20 / await _with_obstore(store, source, way))
                        peak = max(peak, memory)
            figures |= {f"{title}, {way}": compare("MiB/s", ours[way], theirs[way], "obstore") for way in ours}
            figures[f"{title}, the task's peak"] = f"{peak:.0f} MiB"
    return figures


async def cached() -> Figures:
    prefect = airflow.venv("prefect", "prefect", compiled=True, program="prefect") / "bin/python"
    task = {"id": "t", "cache": "1d", "expand": {"number": list(range(1000))}, "bash": "echo {{ item.number }}"}
    with TemporaryDirectory() as folder, chdir(folder):
        async with running({"cached": {"maxActiveTasks": 64, "tasks": [task]}}) as rig:
            _, *ours = [1000 * await rig.time_runs("cached", 1) for _ in range(1 + _ROUNDS)]
        quiet = {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1", "PREFECT_LOGGING_LEVEL": "ERROR"}
        printed = _run([prefect, PEERS / "on_prefect.py"], folder, quiet | {"PREFECT_HOME": folder})
    theirs = [1000 * float(line) for line in printed.split()[-_ROUNDS:]]
    return {"A run of 1,000 cached tasks": compare("ms", ours, theirs, "Prefect")}


async def memory() -> Figures:
    """Run it alone, since a process's peak never falls."""
    makes = "import os; return os.urandom({})".format
    works: dict[str, tuple[int, int, dict[str, Any]]] = {
        "results of 1 MiB of bytes": (1000, 100, {"python": {"source": makes(2**20)}}),
        "results of 1 MiB of JSON": (1000, 100, {"python": {"source": makes(2**19 - 8) + ".hex()"}}),
        "tasks that print 2 MiB": (500, 500, {"bash": f"sleep 5; head -c {3 * 2**19} /dev/urandom | base64"}),
    }
    specs = {
        f"d{place}": {
            "maxActiveTasks": at_once,
            "tasks": [{"id": "t", "expand": {"number": list(range(count))}, "workerPool": "wide", **work}],
        }
        for place, (count, at_once, work) in enumerate(works.values())
    }
    figures: Figures = {}
    async with running(specs, pools={"wide": {"slots": 500}}) as rig:
        for name, (title, (count, at_once, _)) in zip(specs, works.items(), strict=True):
            seconds, peak = await rig.time_runs(name, 1), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            figures[f"{count:,} {title}, {at_once} at once"] = f"{seconds:.1f} s; the peak so far is {peak:.0f} MiB"
    return figures


def _run(command: list[Any], folder: str, env: dict[str, str]) -> str:
    done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def _hand_over(folder: str) -> float:
    left, arrived = (Path(folder, name) for name in ("left", "arrived"))
    milliseconds = 1000 * (float(arrived.read_text()) - float(left.read_text()))
    arrived.unlink()
    return milliseconds


def _fill(folder: Path, count: int, size: int) -> None:
    folder.mkdir()
    for number in range(count):
        with (folder / str(number)).open("wb") as file:
            file.writelines(os.urandom(min(2**20, size)) for _ in range(max(1, size // 2**20)))


@contextmanager
def _storing_in(s3: S3Server) -> Iterator[Any]:
    from obstore.store import from_url

    with patch.dict(os.environ, environment_for(s3, bucket := s3.create_bucket())):
        yield from_url(f"s3://{bucket}/direct")


async def _with_obstore(store: Any, source: Path, way: str) -> float:
    at_once = asyncio.Semaphore(16)

    async def move(file: Path) -> None:
        async with at_once:
            if way == "up":
                await store.put_async(file.name, file)
                return
            with Path(target, file.name).open("wb") as copy:  # noqa: ASYNC230
                async for chunk in await store.get_async(file.name):
                    copy.write(chunk)

    with TemporaryDirectory() as target:
        began = time.monotonic()
        await asyncio.gather(*map(move, source.iterdir()))  # noqa: ASYNC240
        return time.monotonic() - began
