"""Files in the state folder and in a real bucket: the commands, the pages, damage and outages."""

import hashlib
import json

import pytest
import urllib3
import yaml

from tests.engine.data import expected
from tests.engine.up import document, eventually
from tests.servers.ports import free_port
from tests.servers.s3 import environment_for
from tradewind.vault.keyring import generate_key

PIPELINE = """
- {id: make,
   bash: "head -c 20000000 /dev/urandom > data;
      printf 'a,b\\n1,<i>\\n' > t.csv; sha256sum < data", outputs: [data, t.csv]}
- {id: use, inputs: make, bash: sha256sum < make/data}
"""


def start(up):
    up.write(
        "a.yaml",
        document("DAG", "d", tasks=yaml.safe_load(PIPELINE)),
        document("DAG", "other", tasks=[{"id": "t", "bash": "true"}]),
    )
    up.start()


def clear(up, task):
    assert up.cli("tasks", "clear", "d", "-t", task, "--yes").returncode == 0
    return up.ended("d", "r")


def pieces(up):
    return sorted(path for path in (up.state / "blobs").rglob("*") if path.is_file())


def test_files_are_listed_downloaded_and_previewed(up):
    start(up)
    digest = up.run("d", "r")["make"]["result"].split()[0]
    listed = json.loads(up.cli("files", "list", "d", "make", "r", "-o", "json").stdout)
    assert [(file["path"], file["size"]) for file in listed] == [("data", 20_000_000), ("t.csv", 10)]
    assert up.cli("files", "get", "d", "make", "r", "--to", "out").returncode == 0
    assert hashlib.sha256((up.folder / "out/data").read_bytes()).hexdigest() == digest
    assert "exists, so nothing was saved" in up.cli("files", "get", "d", "make", "r", "--to", "out").stderr
    assert up.cli("files", "get", "d", "make", "r", "*.csv", "--to", "-").stdout == "a,b\n1,<i>\n"
    assert "no file matches x" in up.cli("files", "get", "d", "make", "r", "x").stderr

    def page(path):
        return urllib3.request(
            "GET", f"{up.server['url']}/ui/default/dags/d/{path}", headers={"X-Tradewind-Token": up.server["token"]}
        )

    assert "/tasks/make/files" in page("runs/r/tasks/make").data.decode()
    text = page("runs/r/tasks/make/files").data.decode()
    assert ["19.1 MiB" in text, "<td>&lt;i&gt;</td>" in text] == [True, True]
    assert hashlib.sha256(page(f"blobs/{listed[0]['blob']}/download?size=20000000").data).hexdigest() == digest
    assert up.call("GET", f"dags/other/blobs/{listed[0]['blob']}").status == 422


def test_damage_is_named_and_mended_by_a_clear_and_deleted_history_frees_its_blobs(up):
    start(up)
    up.run("d", "r")
    with pieces(up)[1].open("r+b") as piece:
        piece.write(b"bit rot!")
    assert "the stored data is damaged: piece 1" in clear(up, "use")["use"]["reason"]
    refused = up.cli("files", "get", "d", "make", "r", "data")
    assert "damaged" in refused.stderr
    assert sorted(path.name for path in up.folder.iterdir()) == [".tradewind", "dags", "stderr"]
    assert clear(up, "make|use")["use"]["state"] == "success"
    assert up.cli("dags", "delete", "d", "--yes").returncode == 0
    eventually(lambda: not up.sql("SELECT * FROM blob"))
    assert not pieces(up)


def test_what_a_task_with_a_secret_stores_is_encrypted_and_survives_a_new_key(up, monkeypatch):
    up.write("a.yaml", expected.FILES.read_text())
    up.start()
    expected.check(up.run("files", "r"))
    up.stop()
    assert not [path for path in up.state.rglob("*") if path.is_file() and b"canary" in path.read_bytes()]
    new = generate_key()
    monkeypatch.setenv("TRADEWIND_FERNET_KEY", f"{new},{(up.state / 'fernet.key').read_text()}")
    up.start()
    assert up.cli("rotate-fernet-key").returncode == 0
    up.stop()
    monkeypatch.setenv("TRADEWIND_FERNET_KEY", new)
    up.start()
    assert up.cli("files", "get", "files", "with_secret", "r", "--to", "-").stdout == "canary-4417\n"
    assert up.items("audit")[0]["action"] == "reveal file"


@pytest.fixture
def bucket(s3, monkeypatch):
    name = s3.create_bucket()
    for variable, value in environment_for(s3, name).items():
        monkeypatch.setenv(variable, value)
    return name


def test_a_bucket_takes_new_blobs_and_the_old_ones_stay_readable(up, s3, request):
    start(up)
    made = up.run("d", "r")["make"]["result"]
    up.stop()
    bucket = request.getfixturevalue("bucket")
    up.start()
    assert clear(up, "use")["use"]["result"] == made
    tasks = up.run("d", "second")
    assert tasks["use"]["result"] == tasks["make"]["result"] != made
    assert sorted(s3.sizes(bucket, "store/default/").values())[1:] == [8 * 2**20] * 2
    assert up.cli("dags", "delete", "d", "--yes").returncode == 0
    eventually(lambda: not up.sql("SELECT * FROM blob"))
    assert (s3.sizes(bucket), pieces(up)) == ({}, [])


def test_a_bucket_that_is_down_fails_its_task_by_name_and_no_other(up, bucket, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port('127.0.0.1')}")
    monkeypatch.setenv("TRADEWIND_STORAGE_TIMEOUT_SECONDS", "1")
    start(up)
    assert f"the storage at s3://{bucket}/store cannot be used" in up.run("d", "r")["make"]["reason"]
    assert up.run("other", "r")["t"]["state"] == "success"
