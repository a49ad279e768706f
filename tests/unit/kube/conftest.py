import json
from pathlib import Path

import pytest


@pytest.fixture
def recorded():
    """Pods as Kubernetes 1.34 showed them, less managed fields, addresses and the wrapper's text.

    In `node-lost`, the running state was patched in and the rest is the node controller's doing.
    """
    lines = Path(__file__).with_name("recorded_pods.jsonl").read_text().splitlines()
    return {entry["case"]: entry["pod"] for entry in map(json.loads, lines)}
