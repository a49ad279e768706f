import shlex

import pytest
from typer.testing import CliRunner

from tradewind.cli.main import app


@pytest.fixture
def tradewind(tmp_path, monkeypatch):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda line, stdin=None: CliRunner().invoke(app, shlex.split(line), input=stdin, catch_exceptions=False)
