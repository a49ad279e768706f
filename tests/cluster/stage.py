"""Plays many scenarios side by side on one install, and watches them from outside."""

import asyncio
import json
import shlex
import zlib
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.cluster.api import wait_until
from tests.servers.http import HttpServer

SCENARIOS = Path(__file__).parent / "scenarios"
PATIENCE_SECONDS = 180  # all the Pods of a module share one small node


class Gates(HttpServer):
    """A call to /gate/NAME is answered once the test opens that gate, so the test decides how long a task runs."""

    def __init__(self, host):
        super().__init__(host)
        self._opened = set()
        self.refusals = Counter()  # how many of the first calls to a path get a 404

    def open(self, *names):
        self._opened.update(f"/gate/{name}" for name in names)

    def calls(self, path):
        return [request for request in self.requests if request.path == path]

    def wait_for_call(self, path):
        return wait_until(lambda: self.calls(path), f"{path} is called", PATIENCE_SECONDS)

    async def _handle(self, request):
        response = await super()._handle(request)
        if len(self.calls(request.path)) <= self.refusals[request.path]:
            response.set_status(404)
        while request.path.startswith("/gate/") and request.path not in self._opened:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        return response


class Stage:
    def __init__(self, cluster, smtp, server):
        self.cluster, self.smtp, self.server = cluster, smtp, server

    def play(self, *scenarios, **blanks):
        """Apply files of scenarios/ at once. In them, <server> is the address of `server`, and <NAME> a blank."""
        text = "---\n".join((SCENARIOS / f"{name}.yaml").read_text() for name in scenarios)
        for name, value in {"server": f"{self.server.host}:{self.server.port}", **blanks}.items():
            text = text.replace(f"<{name}>", value)
        self.cluster.apply(text)

    def trigger(self, dag, name, **spec):
        head = {"apiVersion": "tradewind.dev/v1alpha1", "kind": "DAGRun", "metadata": {"name": name}}
        self.cluster.create("dagruns", head | {"spec": {"dagId": dag, **spec}})

    def status(self, kind, name, check):
        """The resource's status, once it passes `check`."""
        return self.cluster.wait_for(kind, name, lambda found: check(found["status"]), PATIENCE_SECONDS)["status"]

    def finished(self, run):
        return self.status("dagruns", run, lambda status: status["state"] in ("success", "failed"))

    def stalled(self, kind, name):
        status = self.status(kind, name, lambda status: conditions(status)["Stalled"]["status"] == "True")
        assert conditions(status)["Ready"]["status"] == "False"
        return conditions(status)["Stalled"]

    def runs_of(self, dag):
        """Its DAGRuns that have a state, by logical date."""
        runs = [run for run in self.cluster.list("dagruns") if run["spec"]["dagId"] == dag and "state" in run["status"]]
        return sorted(runs, key=lambda run: run["status"]["logicalDate"])

    def wait_for_runs(self, dag, states):
        def reached():
            runs = self.runs_of(dag)
            return [run["status"]["state"] for run in runs] == states and runs

        return wait_until(reached, f"the runs of {dag} are {states}", PATIENCE_SECONDS)

    def pods_of(self, dag):
        return self.cluster.list("pods", f"tradewind.dev/dag={dag}")

    def wait_until_pods_are_gone(self, dag):
        wait_until(lambda: not self.pods_of(dag), f"the Pods of {dag} are gone", PATIENCE_SECONDS)

    def tasks(self, run):
        """The stored rows of a DAGRun's tasks, by id. A task that never had a state has none."""
        query = f"SELECT t.* FROM task_instance t JOIN run ON run.id = t.run WHERE resource = '{run}'"
        return {row["task_id"]: SimpleNamespace(**row) for row in self.cluster.sql(query)}

    def stored_logs(self):
        chunks = self.cluster.sql("SELECT encode(data, 'hex') AS data FROM log_chunk ORDER BY attempt, position")
        return b"".join(zlib.decompress(bytes.fromhex(chunk["data"])) for chunk in chunks).decode()

    def tradewind(self, line, exit_code=0):
        """What a command prints, parsed if it is JSON. For one that must fail, its complaint."""
        done = self.cluster.tradewind(*shlex.split(line), check=False)
        assert done.returncode == exit_code, f"{line}\n{done.stdout}{done.stderr}"
        if exit_code:
            return done.stderr
        return json.loads(done.stdout) if line.endswith("-o json") else done.stdout

    def mails(self, address, count=1):
        """Every mail to an address, once there are `count` or more."""

        def enough():
            mails = [mail for mail in self.smtp.mails if address in mail.recipients]
            return len(mails) >= count and mails

        return wait_until(enough, f"{address} has {count} mails", PATIENCE_SECONDS)

    def event(self, run, reason):
        """The first such Event, found as `kubectl describe` finds it."""
        uid = self.cluster.get("dagruns", run)["metadata"]["uid"]
        path, selector = self.cluster.path("events"), f"involvedObject.uid={uid},reason={reason}"
        found = wait_until(lambda: self.cluster.send("GET", path, fieldSelector=selector).json()["items"], selector)
        return found[0]


@contextmanager
def set_up(cluster, smtp, host_ip):
    """A `Stage`. Its DAGs and runs are deleted afterwards, so that they take no time from the next."""
    with Gates(host_ip) as server:
        try:
            yield Stage(cluster, smtp, server)
        finally:
            for kind in ("backfills", "dags", "dagruns", "pools", "workerpools"):
                cluster.send("DELETE", cluster.path(kind))


def conditions(status):
    return {condition["type"]: condition for condition in status["conditions"]}


def attention(status):
    """Why each task that failed or is held up is so."""
    return {entry["taskId"]: entry["reason"] for entry in status["attention"]}
