"""An install under test, as faults see it. Its requests outlast a restart of the API server."""

import contextlib
import threading
import time

import urllib3

from tests.cluster.api import Api
from tests.cluster.release import CONTROLLERS, POSTGRES
from tests.faults.load import Load
from tests.faults.node import Container

REPLICAS = 2
PATIENCE_SECONDS = 150
_RETRIES = urllib3.Retry(
    PATIENCE_SECONDS, allowed_methods=None, status_forcelist=(403, 429, 500, 503), backoff_factor=0.2, backoff_max=1
)


class Cancelled(Exception):
    """The trial is over, and a fault that is under way should undo itself."""


class Rig:
    def __init__(self, cluster, smtp, witness, sizes):
        self.cluster, self.smtp, self.witness = cluster, smtp, witness
        self.tasks, self.own = Api(cluster.namespace, _RETRIES), Api(cluster.own.namespace, _RETRIES)
        self.cancelled = threading.Event()
        self.load = Load(self, sizes)
        self.disrupted = set()  # the task Pods that a fault has aimed at
        self.killed_workers = set()  # by a fault that may take their attempts with them
        self.logs = {}  # of each container that the controller has had

    def hold(self, seconds):
        if self.cancelled.wait(seconds):
            raise Cancelled

    def poll(self, check, seconds, every=0.3):
        """What `check` returns once that is true, or None when the time is up."""
        deadline = time.monotonic() + seconds
        while not (result := check()) and time.monotonic() < deadline:
            self.hold(every)
        return result or None

    def expect(self, check, what, every=0.3):
        result = self.poll(check, PATIENCE_SECONDS, every)
        assert result, f"gave up after {PATIENCE_SECONDS} s waiting until {what}"
        return result

    def ensure(self, path, body):
        """Create it. A request that was repeated may find that the first had worked."""
        try:
            self.tasks.send("POST", path, body)
        except AssertionError as refusal:
            if "AlreadyExists" not in str(refusal):
                raise

    def controllers(self):
        pods = self.own.list("pods", CONTROLLERS)
        return [Container(pod, "controller") for pod in pods if _is_running(pod)]

    def leads(self, controller):
        path = self.own.path("pods", f"{controller.pod}:8080", "proxy", "readyz")
        with contextlib.suppress(AssertionError, urllib3.exceptions.HTTPError):  # it is not ready
            answer = self.cluster.own.send("GET", path)
            return answer and answer.data.strip() == b"leader"
        return False

    def roles(self):
        """The leader and the standby, once there is one of each."""

        def settled():
            pods = self.own.list("pods", CONTROLLERS)
            if len(pods) != REPLICAS or not all(_is_running(pod) and _is_ready(pod) for pod in pods):
                return None
            first, second = (Container(pod, "controller") for pod in pods)
            answers = (self.leads(first), self.leads(second))
            return {(True, False): (first, second), (False, True): (second, first)}.get(answers)

        return self.expect(settled, "one replica leads and one stands by", every=0.5)

    def postgres(self, other_than=None):
        def ready():
            pod = self.own.get("pods", f"{POSTGRES}-0")
            found = pod and _is_running(pod) and _is_ready(pod) and Container(pod, "postgres")
            return found if found and not (other_than and found.id == other_than.id) else None

        return self.expect(ready, "Postgres is ready", every=0.5)

    def keep_logs(self):
        """Before a container goes. Returns the logs of those that run now."""
        controllers = self.controllers()
        for controller in controllers:
            with contextlib.suppress(AssertionError, AttributeError, urllib3.exceptions.HTTPError):  # it has just gone
                self.logs[controller.pod, controller.restarts] = self.cluster.own.log(controller.pod, "controller")
        return "".join(self.logs.get((controller.pod, controller.restarts), "") for controller in controllers)

    def running_tasks(self):
        return [execution for execution in self.witness.executions[-100:] if not execution.ended]


def _is_running(pod):
    states = [status["state"] for status in pod["status"].get("containerStatuses", ())]
    return "deletionTimestamp" not in pod["metadata"] and states and all("running" in state for state in states)


def _is_ready(pod):
    return all(status["ready"] for status in pod["status"]["containerStatuses"])
