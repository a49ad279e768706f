"""The `tradewind` command, as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

from tests.manifests import manifest

ROOT = Path(__file__).parents[2]
TRADEWIND = str(Path(sys.executable).with_name("tradewind"))


def tradewind(*arguments, env=None, cwd=ROOT):
    command = [TRADEWIND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | (env or {}), timeout=120)


def write_dag(folder, spec, name="d"):
    file = folder / f"{name}.yaml"
    file.write_text(json.dumps(manifest("DAG", name, yaml.safe_load(spec))))
    return file


def tasks_of(done, dag_id=None):
    """From the output of `run -o json`."""
    (run,) = (run for run in json.loads(done.stdout)["runs"] if dag_id in (None, run["dag_id"]))
    return {task["task_id"]: task for task in run["tasks"]}
