"""What the released commit accepted and stored as definitions is still understood."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.engine.command import ROOT
from tradewind.definition.compile import restore_dag

RELEASED_FORMAT = 1


def test_every_stored_dag_of_the_examples_and_scenarios_is_restored_with_its_version(released, tmp_path):
    for scenario in released.glob("tests/cluster/scenarios/*"):
        (tmp_path / scenario.name).write_text(re.sub(r"<([a-z]+)>", r"\1", scenario.read_text()))  # its blanks
    paths = [*released.glob("examples/*"), *tmp_path.iterdir(), "tests/engine/python/tasks.yaml"]
    command = [sys.executable, Path(__file__).with_name("stored_dags.py"), *paths]
    stored = json.loads(subprocess.check_output(command, cwd=released, env=os.environ | {"PYTHONPATH": "controller"}))
    assert len(stored) == 86  # the scenarios have five more, which are invalid on purpose
    for each in stored:
        dag = restore_dag(each["id"], each["source"].encode(), RELEASED_FORMAT)
        assert dag.version == each["version"]
        assert {task_id: list(upstream) for task_id, upstream in dag.graph.upstream.items()} == each["upstream"]


def fields_of(tree):
    """The schema of every field of every kind, by its path."""
    fields = {}

    def walk(path, schema):
        fields[path] = schema
        for name, child in schema.get("properties", {}).items():
            walk(f"{path}.{name}", child)
        for key in ("items", "additionalProperties"):
            if isinstance(schema.get(key), dict):
                walk(f"{path}[]", schema[key])

    for file in (tree / "crds").glob("*.yaml"):
        crd = yaml.load(file.read_text(), yaml.CSafeLoader)
        for version in crd["spec"]["versions"]:
            walk(f"{crd['metadata']['name']}/{version['name']}", version["schema"]["openAPIV3Schema"])
    return fields


def test_every_field_of_the_released_crds_is_still_there_and_takes_its_values(released):
    before, today = fields_of(released), fields_of(ROOT)
    assert "dags.tradewind.dev/v1alpha1.spec.tasks[].bash" in before
    assert before.keys() - today.keys() == set()
    for path, old in before.items():
        new = today[path]
        assert new.get("type") in (old.get("type"), None), path
        assert "enum" not in new or ("enum" in old and set(old["enum"]) <= set(new["enum"])), path
        assert set(new.get("required", ())) <= set(old.get("required", ())), path
