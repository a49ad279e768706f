"""The two tasks that every system runs. They note the time in $NOTES as the table leaves one and reaches the other."""

import os
import time
from pathlib import Path
from typing import Any


def make() -> Any:
    import numpy as np
    import pandas as pd

    rows, random = int(os.environ["MEGABYTES"]) * 20_000, np.random.default_rng(0)  # 50 bytes each
    table = pd.DataFrame(
        {
            "id": np.arange(rows),
            "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 10**7, rows), unit="s"),
            "amount": random.random(rows),
            "quantity": random.integers(0, 100, rows),
            "customer": pd.Series(random.integers(10**9, 10**10, rows)).astype(str),
        }
    )
    Path(os.environ["NOTES"], "left").write_text(str(time.time()))
    return table


def use(table: Any) -> None:
    Path(os.environ["NOTES"], "arrived").write_text(str(time.time()))
    assert len(table) == int(os.environ["MEGABYTES"]) * 20_000
