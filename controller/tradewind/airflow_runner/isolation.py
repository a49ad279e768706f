"""Starts Airflow with no database, with its log on standard output, and with its secrets known to Tradewind."""

from __future__ import annotations

import logging
import os
import pwd
import re
from pathlib import Path
from typing import Any

from tradewind.airflow_runner.errors import needs_airflow
from tradewind.airflow_runner.loading import first_found
from tradewind.sdk.client import Client

_NO_DATABASE = "/dev/null/tradewind-has-no-airflow-database"
_MASKERS = (
    "airflow.sdk._shared.secrets_masker",
    "airflow.sdk.execution_time.secrets_masker",
    "airflow.utils.log.secrets_masker",
)


def start_airflow(client: Client) -> None:
    set_environment()
    import airflow  # noqa: F401
    from sqlalchemy import event
    from sqlalchemy.engine import Engine

    event.listen(Engine, "do_connect", _refuse_connection)
    _log_to_output()
    _share_masks(client)


def set_environment() -> None:
    scratch = Path(os.environ["TRADEWIND_OUTPUT"])  # sure to be writable, and removed with the attempt
    scratch.mkdir(exist_ok=True)
    if not Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser().is_dir():
        os.environ["AIRFLOW_HOME"] = str(scratch)
    if folder := os.environ.get("AIRFLOW__CORE__DAGS_FOLDER"):
        os.environ["AIRFLOW__CORE__DAGS_FOLDER"] = str(Path(folder).expanduser().absolute())
    try:
        pwd.getpwuid(os.getuid())
    except KeyError:  # Airflow needs a name, and its image's entrypoint, which would add one, does not run
        os.environ.setdefault("USER", "airflow")
    os.environ.update(
        AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=f"sqlite:///{_NO_DATABASE}",
        AIRFLOW__LOGGING__BASE_LOG_FOLDER=str(scratch / "logs"),
        AIRFLOW__LOGGING__COLORED_CONSOLE_LOG="false",
        AIRFLOW__LOGGING__REMOTE_LOGGING="false",
        AIRFLOW__SCHEDULER__CHILD_PROCESS_LOG_DIRECTORY=str(scratch / "logs"),
    )


def _refuse_connection(dialect: Any, record: Any, arguments: Any, options: Any) -> None:
    if _NO_DATABASE in arguments:
        raise needs_airflow("a query of its own", "the traceback shows which code makes it")


def _log_to_output() -> None:
    logger = logging.getLogger("airflow.task")
    logger.handlers.clear()
    logger.propagate = True
    for handler in logging.getLogger().handlers:  # these marks fold parts of a log in Airflow's pages
        handler.addFilter(lambda record: not re.match("::(end)?group::", str(record.msg)))


def from_masker(name: str) -> Any:
    return first_found(name, *_MASKERS)


def _share_masks(client: Client) -> None:
    """Has the controller mask what Airflow masks: by `mask_secret`, or from a secrets backend or the environment."""
    masker = from_masker("SecretsMasker")
    add_mask = masker.add_mask

    def add_and_share(self: Any, secret: Any, name: str | None = None) -> None:
        known = len(self.patterns)
        add_mask(self, secret, name)  # which calls this again for each part of a collection
        if isinstance(secret, str) and len(self.patterns) > known:
            client.call("mask", secret=secret)

    masker.add_mask = add_and_share
