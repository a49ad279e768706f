"""Asks Git about a folder."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path


def git(folder: Path, *arguments: str) -> str:
    """Empty with no Git, or outside a repository."""
    with suppress(OSError):
        return os.fsdecode(subprocess.run(["git", "-C", folder, *arguments], capture_output=True).stdout).strip()
    return ""
