import json
import stat

import pytest

from tests.cluster.api import wait_until

DAGS = {
    "reader": {
        "tasks": [
            {
                "id": "read",
                "bash": "test {{ var.value.token | length }} = 12 && test {{ var.json.shape.a }} = 1 "
                "&& test {{ var.value.get('absent', 'd') }} = d",
            }
        ]
    }
}


def test_variables_are_encrypted_at_rest_and_reach_tasks(tradewind):
    tradewind("variables set token", stdin="canary-token\n")
    (tradewind.folder / "in.json").write_text('{"shape": {"a": 1}, "dir/city": "Zürich"}\r\n', encoding="utf-16")
    tradewind("variables import in.json")
    assert tradewind("variables get dir/city").stdout == "Zürich\n"
    assert tradewind("variables get -j shape").stdout == '{"a": 1}\n'
    assert tradewind("variables get absent -d fallback").stdout == "fallback\n"
    assert "absent" in tradewind("variables get absent", exit_code=1).stderr
    assert "is not JSON" in tradewind("variables get token -j", exit_code=1).stderr
    assert "canary" not in tradewind("variables list -o json").stdout

    tradewind("dags trigger reader")
    assert tradewind.finished_runs("reader")[0]["state"] == "success"
    stored = b"".join(file.read_bytes() for file in (tradewind.folder / ".tradewind").iterdir() if file.is_file())
    assert (b"dir/city" in stored, b"canary-token" in stored) == (True, False)

    tradewind("variables export out.json")
    file = tradewind.folder / "out.json"
    assert json.loads(file.read_text()).items() >= {"shape": {"a": 1}, "token": "canary-token"}.items()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    tradewind("variables delete dir/city")
    tradewind("variables get dir/city", exit_code=1)


def test_set_json_stores_a_string_as_airflow_does(tradewind):
    tradewind("variables set -j quoted text")
    assert [tradewind(f"variables get quoted {flag}").stdout for flag in ("", "-j")] == ['"text"\n', "text\n"]


def test_an_import_overwrites_skips_or_fails_and_is_never_half_done(tradewind):
    def values():
        return [tradewind(f"variables get {key} -d none").stdout.strip() for key in ("old", "new")]

    tradewind("variables set old -1")
    both = '{"new": "2", "old": "2"}'
    tradewind("variables import - -a fail", stdin=both, exit_code=1)
    refusal = tradewind("variables import -", stdin=r'{"new": "2", "bad\nkey": "2"}', exit_code=2).stderr
    assert "bad" in refusal
    assert values() == ["-1", "none"]
    assert "old" in tradewind("variables import - --action-on-existing-key skip", stdin=both).stderr
    assert values() == ["-1", "2"]
    tradewind("variables import -", stdin=both)
    assert values() == ["2", "2"]


def test_a_list_longer_than_a_page_is_fetched_whole(tradewind):
    many = {f"many{number:04}": "x" for number in range(1100)}
    tradewind("variables import -", stdin=json.dumps(many))
    assert [each["key"] for each in tradewind.json("variables list") if each["key"] in many] == list(many)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("json", "--conn-uri postgresql://me:p%40ss@db:5432/sales?sslmode=require"),
        (
            "yaml",
            """--conn-json '{"conn_type": "postgres", "login": "me", "password": "p@ss", "host": "db", "port": 5432,
            "schema": "sales", "extra": {"sslmode": "require"}}'""",
        ),
        (
            "env",
            """--conn-type postgres --conn-login me --conn-password p@ss --conn-host db --conn-port 5432
            --conn-schema sales --conn-extra '{"sslmode": "require"}'""",
        ),
    ],
)
def test_a_connection_survives_export_and_import(tradewind, name, flags):
    tradewind(f"connections add {name} {flags}")
    tradewind(f"connections add {name} {flags}", exit_code=1)
    assert "p@ss" not in tradewind("connections list -o json").stdout
    assert name in tradewind(f"connections list --conn-id {name}").stdout
    tradewind(f"connections export all.{name}")
    tradewind(f"connections delete {name}")
    assert "imported 1 of" in tradewind(f"connections import all.{name}").stderr
    uri = "postgres://me:p%40ss@db:5432/sales?sslmode=require"
    assert tradewind.json(f"connections get {name}")[0]["get_uri"] == uri


def test_a_pool_survives_export_and_import(tradewind):
    tradewind("pools set db -1 'the warehouse'")
    tradewind("pools export pools.json")
    tradewind("pools delete db")
    tradewind("pools get db", exit_code=1)
    tradewind("pools import pools.json")
    [pool] = tradewind.json("pools get db")
    assert (pool["pool"], pool["slots"], pool["description"]) == ("db", -1, "the warehouse")


def test_the_server_encrypts_for_git_and_rotates_its_key(tradewind):
    token = tradewind("variables encrypt secret").stdout.strip()
    variable = {"kind": "Variable", "metadata": {"name": "kept"}, "spec": {"encryptedValue": token}}
    (tradewind.folder / "dags/kept.json").write_text(json.dumps({"apiVersion": "tradewind.dev/v1alpha1"} | variable))
    wait_until(lambda: tradewind("variables get kept -d none").stdout == "secret\n", "the file is read")
    assert tradewind.json("rotate-fernet-key")["resources_on_old_keys"] == []
