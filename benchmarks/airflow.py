"""Airflow from PyPI, in a venv of its own and on Postgres, with one DAG."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.servers import devcluster
from tests.servers.postgres import Postgres

REQUIREMENT = "apache-airflow[postgres]==3.4.1"
VENV = devcluster.ROOT / "build/airflow"
_DAG = """
from airflow.sdk import DAG
from airflow.providers.standard.operators.empty import EmptyOperator

with DAG("example"):
    EmptyOperator(task_id="step")
"""


@contextmanager
def installed() -> Iterator[tuple[str, dict[str, str]]]:
    """The path of its command, and the environment to run that in."""
    program = VENV / "bin/airflow"
    if not program.exists():
        uv = str(Path(sys.executable).with_name("uv"))
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
        subprocess.run(
            [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", VENV, REQUIREMENT], check=True
        )
    with Postgres(fsync=True) as postgres, TemporaryDirectory() as home:
        Path(home, "dags").mkdir()
        Path(home, "dags/example.py").write_text(_DAG)
        environment = os.environ | {
            "AIRFLOW_HOME": home,
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": postgres.create_database(),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        for step in (["db", "migrate"], ["dags", "reserialize"]):
            subprocess.run([program, *step], env=environment, check=True, capture_output=True)
        yield str(program), environment
