"""Each block of YAML is a resource, a part of one, values for the chart, or known to be another program's."""

import json
from textwrap import indent

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

from tests.docs.pages import PAGES, ROOT, blocks
from tradewind.cli.main import app
from tradewind.resources.kinds import API_VERSION

VALUES = json.loads((ROOT / "helm/tradewind/values.schema.json").read_text())
# By how they begin: Helm's templates, Prometheus, pre-commit and a comment for editors.
OTHER_PROGRAMS = ("{{- range", "params: {team: {{ quote", "rule_files:", "repos:", "# yaml-language-server:")
CALLED_OPERATORS = ROOT / "examples/operator/await-export.yaml"

OURS = [block for page in PAGES for block in blocks(page, "yaml") if not block.text.startswith(OTHER_PROGRAMS)]


def is_whole(text):
    return f"apiVersion: {API_VERSION}" in text


def is_values(text):
    if is_whole(text) or text.startswith("tasks:\n  - "):
        return False
    found = yaml.safe_load(text)
    return isinstance(found, dict) and found.keys() <= VALUES["properties"].keys()


def completed(text):
    """A list of tasks, some fields of a spec or a `spec:`, as a DAG. It stays text, with YAML's own traps in it."""
    if is_whole(text):
        return text
    if text.startswith("- "):
        text = f"tasks:\n{text}"
    if not text.startswith("spec:"):
        text = f"spec:\n{indent(text, '  ')}"
    if "\n  tasks:" not in text:
        text += "  tasks: [{id: stand_in, bash: 'true'}]\n"
    return f"apiVersion: {API_VERSION}\nkind: DAG\nmetadata: {{name: fragment}}\n{text}"


def validate(folder, text, *others):
    for number, resources in enumerate((completed(text), *others)):
        (folder / f"{number}.yaml").write_text(resources)
    return CliRunner().invoke(app, ["validate", str(folder)], catch_exceptions=False)


@pytest.mark.parametrize("block", [block for block in OURS if not is_values(block.text)], ids=str)
def test_a_resource_or_a_part_of_one_is_valid(block, tmp_path):
    operators = [CALLED_OPERATORS.read_text(), *(each.text for each in OURS if "TaskOperator\n" in each.text)]
    done = validate(tmp_path, block.text, *(operators if "operator:" in block.text else ()))
    warnings = [line for line in done.stderr.splitlines() if line.startswith("warning:")]
    assert done.exit_code == 0, done.stderr
    assert all("these files have no" in line for line in warnings), done.stderr  # a block may name another's DAG


@pytest.mark.parametrize("block", [block for block in OURS if is_values(block.text)], ids=str)
def test_values_fit_the_charts_schema(block):
    jsonschema.validate(yaml.safe_load(block.text), VALUES)


@pytest.mark.parametrize(
    ("fragment", "error"),
    [
        ("- {id: a, bash: x, retrys: 1}\n", "retrys"),
        ("- {id: a, operator: {name: sql-check, with: {query: x}}}\n", "query"),
        ("spec:\n  schedule: 61 * * * *\n", "schedule"),
    ],
)
def test_a_mistake_in_a_fragment_is_noticed(tmp_path, fragment, error):
    done = validate(tmp_path, fragment)
    assert done.exit_code == 2
    assert error in done.stderr
