"""The released commit, whose stored state today's code must open."""

import subprocess
from pathlib import Path

from tests.tiers import Tier

RELEASED = "f298f4dc1eaeb7505da6a0c5b894c921ae532f34"

_GIT = ("git", "-C", str(Path(__file__).parents[1]))


def unpack(folder):
    """Write that commit's files into `folder`, and return it. The test is skipped if this tree lacks the commit."""
    if subprocess.run([*_GIT, "cat-file", "-e", f"{RELEASED}^{{commit}}"], capture_output=True).returncode:
        Tier.UPGRADE.skip()
    archive = subprocess.run([*_GIT, "archive", RELEASED], stdout=subprocess.PIPE, check=True).stdout
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder
