"""A real `tradewind up`, watching a folder that starts empty."""

import json
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp

from tradewind.resources.kinds import API_VERSION


class Up:
    def __init__(self, dags: Path, http: aiohttp.ClientSession) -> None:
        self._dags, self._http = dags, http

    def add_file(self, dag_id: str, spec: Mapping[str, Any]) -> None:
        resource = {"apiVersion": API_VERSION, "kind": "DAG", "metadata": {"name": dag_id}, "spec": spec}
        draft = self._dags.with_name("draft")
        draft.write_text(json.dumps(resource))
        draft.replace(self._dags / f"{dag_id}.yaml")

    async def try_trigger(self, dag_id: str) -> bool:
        """False while it does not know the DAG."""
        async with self._http.post(f"/api/v1/namespaces/default/dags/{dag_id}/runs", json={}) as response:
            if not response.ok and response.status != 404:
                raise RuntimeError(f"Tradewind refused to trigger {dag_id}: {await response.text()}")
            return response.ok


@asynccontextmanager
async def up() -> AsyncIterator[Up]:
    with _started() as (dags, server):
        headers, connector = {"X-Tradewind-Token": server["token"]}, aiohttp.TCPConnector(force_close=True)
        async with aiohttp.ClientSession(server["url"], headers=headers, connector=connector) as http:
            yield Up(dags, http)


@contextmanager
def _started() -> Iterator[tuple[Path, dict[str, str]]]:
    command = [str(Path(sys.executable).with_name("tradewind")), "up", "dags", "--port=0"]
    with TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        dags, announcement = Path(folder, "dags"), Path(folder, ".tradewind/server.json")
        dags.mkdir()
        with subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
            try:
                while not announcement.exists():
                    if process.poll() is not None:
                        raise RuntimeError(f"`tradewind up` ended:\n{Path(log.name).read_text()}")
                    time.sleep(0.05)
                yield dags, json.loads(announcement.read_text())
            finally:
                process.terminate()
