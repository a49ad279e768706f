"""Names the project that a DAGs folder is in, alike in every checkout of it."""

import os
import re
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

from tradewind.cli.output import harmless


@cache
def project_of(folder: Path, output: Path | None = None) -> str:
    """`output` is the folder of the YAML. The two move together if they are in one repository, or in none."""
    folder, output = folder.resolve(), output and output.resolve()
    top = _git(folder, "rev-parse", "--show-toplevel")
    remote = top and _git(folder, "config", "remote.origin.url")
    if remote and not (output and output.is_relative_to(top)):
        # Its host and login differ between SSH, HTTPS and CI, and may hold a token.
        repository = re.split("[/:]", remote.rpartition("@")[2].rstrip("/").removesuffix(".git").lower())[-2:]
        return harmless(str(Path(*repository, _git(folder, "rev-parse", "--show-prefix"))))
    return harmless(os.path.relpath(folder, output) if output else str(folder))


def _git(folder: Path, *arguments: str) -> str:
    """Empty with no Git, or outside a repository."""
    with suppress(OSError):
        return os.fsdecode(subprocess.run(["git", "-C", folder, *arguments], capture_output=True).stdout).strip()
    return ""
