"""What someone gets who installs the package and has no checkout."""

import ast
import re
import subprocess
import sys
import tomllib
import venv
import zipfile
from importlib.metadata import packages_distributions

import pytest
import yaml

from tests.engine.command import ROOT, tradewind

PACKAGE = ROOT / "controller/tradewind"
OPERATOR_TEST = """
from importlib.metadata import distributions
from tradewind.sdk import BaseOperator
from tradewind.sdk.testing import OperatorRun

class Double(BaseOperator):
    number: int

    def execute(self, context):
        return 2 * self.number

print(OperatorRun(Double, {"number": 21}).execute(), [each.name for each in distributions()])
"""


def build_wheel(project, folder):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=project, check=True, capture_output=True)
    [file] = folder.iterdir()
    return file


def test_the_wheel_holds_every_file_of_the_package_and_the_command(tmp_path):
    """The build leaves out whatever .gitignore matches, so a folder named `build` would go missing."""
    with zipfile.ZipFile(build_wheel(ROOT, tmp_path)) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
        [commands] = (wheel.read(name) for name in wheel.namelist() if name.endswith("/entry_points.txt"))
    sources = (path for path in PACKAGE.rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts)
    assert packed == {path.relative_to(PACKAGE.parent).as_posix() for path in sources}
    assert b"tradewind = " in commands


def test_the_sdk_alone_runs_an_operator_and_shares_no_file_with_the_package(tmp_path):
    wheel, python = build_wheel(ROOT / "sdk", tmp_path / "dist"), tmp_path / "venv/bin/python"
    venv.create(tmp_path / "venv", symlinks=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "--no-index", wheel], check=True)
    done = subprocess.run([python, "-I", "-c", OPERATOR_TEST], capture_output=True, text=True)
    assert done.stdout == "42 ['tradewind-sdk']\n", done.stderr
    with zipfile.ZipFile(wheel) as packed:
        assert not [name for name in packed.namelist() if name.startswith("tradewind/") or name.endswith(".pyc")]


def imported_libraries():
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                modules = [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
                yield from (module.partition(".")[0] for module in modules)


def test_every_library_that_is_imported_is_declared():
    def names(requirements):
        return {re.match(r"[\w-]+", each)[0].lower().replace("_", "-") for each in requirements}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = names(project["dependencies"] + project["optional-dependencies"]["s3"])
    from_airflow, for_mypy = {"airflow", "msgspec", "structlog"}, {"types_boto3_s3"}
    from_tasks = {"numpy", "pandas", "polars", "pyarrow"}  # which a task has, if it hands over one of their values
    libraries = set(imported_libraries()) - {
        "tradewind",
        *sys.stdlib_module_names,
        *from_airflow,
        *for_mypy,
        *from_tasks,
    }
    providers = packages_distributions()
    assert {library for library in libraries if not names(providers.get(library, ())) & declared} == set()


@pytest.mark.parametrize(("what", "files"), [("crds", "crds/*.yaml"), ("operators", "operators.yaml")])
def test_the_command_prints_the_manifests_that_the_chart_installs(what, files):
    def by_name(*texts):
        return {each["metadata"]["name"]: each for text in texts for each in yaml.load_all(text, yaml.CSafeLoader)}

    installed = by_name(*(file.read_text() for file in (ROOT / "helm/tradewind/files").glob(files)))
    assert installed
    assert by_name(tradewind("manifests", what).stdout) == installed
