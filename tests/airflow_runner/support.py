"""Runs a few lines of an Airflow DAG."""

import json
import subprocess
from textwrap import dedent

import pytest

from tests.engine.command import TRADEWIND
from tests.importer.support import source
from tests.servers import airflow

PASSWORD, TOKEN = "canary-of-the-connection", "canary-of-the-variable"

_IMPORTS = """
from airflow.exceptions import AirflowFailException
from airflow.models import BaseOperator
"""
_VALUES = f"""
apiVersion: v1
kind: Secret
metadata: {{name: values, labels: {{tradewind.dev/readable: "true"}}}}
stringData: {{password: {PASSWORD}, token: {TOKEN}}}
---
apiVersion: tradewind.dev/v1alpha1
kind: Variable
metadata: {{name: stage}}
spec: {{value: production}}
---
apiVersion: tradewind.dev/v1alpha1
kind: Variable
metadata: {{name: token}}
spec: {{valueFrom: {{secretKeyRef: {{name: values, key: token}}}}}}
---
apiVersion: tradewind.dev/v1alpha1
kind: Connection
metadata: {{name: warehouse}}
spec:
  type: postgres
  host: db.example.com
  schema: sales
  passwordFrom: {{secretKeyRef: {{name: values, key: password}}}}
"""


class Ran:
    def __init__(self, done):
        assert done.stdout, done.stderr
        self.log, self.everything = done.stderr, done.stdout + done.stderr
        self.runs = json.loads(done.stdout)["runs"]
        self.tasks = {_label(task): task for run in self.runs for task in run["tasks"]}
        self.states, self.results, self.reasons = (
            {label: task[name] for label, task in self.tasks.items()} for name in ("state", "result", "reason")
        )
        print(self.everything)  # shown if the test fails


def _numbers(version):
    return tuple(map(int, version.split(".")[:2]))


def _label(task):
    return task["task_id"] + f"[{task['map_index']}]" * (task["map_index"] >= 0)


class Runner:
    usual = ("--exec-date", "2024-05-01", "--output", "json")

    def __init__(self, python, version, folder):
        self.python, self.version, self.folder = python, _numbers(version), folder
        self.major = self.version[0]
        self._notes = folder / "notes"

    def __call__(self, tasks, dag="schedule=None", before="", after="", arguments=(), without=None):
        """The file has `note(text)`, for `notes`."""
        note = f"def note(text):\n    with open({str(self._notes)!r}, 'a') as file:\n        print(text, file=file)\n"
        text = source(self.major, tasks, dag, _IMPORTS + note + dedent(before)) + dedent(after)
        if self.version == (3, 0):
            text = "from airflow.hooks.base import BaseHook\n" + text.replace("Dataset, BaseHook,", "Dataset,")
        (self.folder / "d.py").write_text(text)
        (self.folder / "values.yaml").write_text(_VALUES)
        dags = ["d.py", "--python", self.python]
        if without:
            (self.folder / "d.yaml").write_text(self.tradewind("import", *dags, "--without", without).stdout)
            dags = ["d.yaml"]
        return Ran(self.tradewind("run", *dags, "values.yaml", *self.usual, *arguments))

    def needs(self, version):
        if self.version < _numbers(version):
            pytest.skip(f"Airflow has this from {version} on")

    def tradewind(self, *arguments):
        environment = airflow.environment(self.folder / "home") | {"TRADEWIND_PARALLELISM": "2"}
        command = [TRADEWIND, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, cwd=self.folder, env=environment, timeout=300)

    @property
    def notes(self):
        return self._notes.read_text().splitlines()
