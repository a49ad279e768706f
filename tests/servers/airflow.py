"""Airflow from PyPI, in venvs under build/ that are made when first needed."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

BUILD = Path(__file__).parents[2] / "build"
VERSIONS = {2: "2.11.2", 3: "3.4.1"}
KUBERNETES_PROVIDER = "apache-airflow-providers-cncf-kubernetes==12.1.0"


def venv(name: str, *requirements: str, compiled: bool = False, program: str = "airflow") -> Path:
    """Its folder. One that is not `compiled` is much quicker to make, and slower at its first start."""
    folder = BUILD / name
    BUILD.mkdir(exist_ok=True)
    with (BUILD / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "bin" / program).exists():
            uv = Path(sys.executable).with_name("uv")
            options = ["--quiet", "--python", str(folder), *["--compile-bytecode"] * compiled]
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            subprocess.run([uv, "pip", "install", *options, *requirements], check=True)
    return folder


def python(major: int) -> Path:
    """The one that tests use for this major version."""
    return venv(f"airflow-{major}", f"apache-airflow=={VERSIONS[major]}", KUBERNETES_PROVIDER) / "bin/python"


def environment(home: Path | str) -> dict[str, str]:
    """With none of the user's Airflow settings, and no telemetry."""
    return {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")} | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",  # the default asks DNS
        "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "false",
        "AWS_EC2_METADATA_DISABLED": "true",
        "SCARF_ANALYTICS": "false",
    }
