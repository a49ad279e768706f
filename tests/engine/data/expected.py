"""What files.yaml gives, wherever it runs."""

from pathlib import Path

FILES = Path(__file__).with_name("files.yaml")


def check(tasks):
    """`tasks` are as the API lists them, by id."""
    failures = {name: task["reason"] for name, task in tasks.items() if task["state"] != "success"}
    assert failures == {
        "forgets": "its output report.pdf is missing; its folder holds other",
        "escapes": "users is a link that leaves its folder; copy the file instead",
        "fails": "exited with code 3",
    }
    assert tasks["extract"]["result"] == "done"
    assert (
        tasks["join"]["result"] == "1 2 junk ran extract: parts the orders é.csv extract/parts: empty link nothing tool"
    )
    assert tasks["receive"]["result"] == ["300000", True, sum(range(300_000)) + 1]
    assert tasks["after_failure"]["result"] == "[]"
    assert tasks["prints_secret"]["result"] == "***"
