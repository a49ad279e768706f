"""Files of Variables, Connections and Pools go from a real Airflow to Tradewind, and back."""

import json
import subprocess

import pytest

from tests.engine.cli.conftest import tradewind  # noqa: F401
from tests.servers import airflow

DAGS = {}

VARIABLES = {
    "plain": ("Zürich", None),
    "region": ("eu-west-1", "Where we run"),
    "limits": ({"rows": 1000}, "Caps"),
    "empty": ("", "Nothing yet"),
    "zero": (0, "A number"),
    "measure": ({"unit": "s", "value": 5}, None),
}
CONNECTION = {
    "conn_type": "google_cloud",
    "login": "zoë@corp",
    "password": "1234/p@ss?#:% =",
    "host": "https://db.example",
    "port": 5432,
    "schema": "sales",
    "extra": '{"retries": "3", "as": "a@b"}',
}

# One process runs all the commands, since Airflow takes seconds to start.
_PROGRAM = """
import json, shlex, sys
from airflow.cli.cli_parser import get_parser
for line in sys.argv[1:]:
    arguments = get_parser().parse_args(shlex.split(line))
    arguments.func(arguments)

from airflow.models import Connection, Pool, Variable
from airflow.utils.session import create_session
with create_session() as session, open("held.json", "w") as file:
    held = {
        "variables": {it.key: [it.val, it.description] for it in session.query(Variable)},
        "connections": {it.conn_id: it.to_dict() for it in session.query(Connection)},
        "pools": {it.pool: [it.slots, it.description] for it in session.query(Pool)},
    }
    json.dump(held, file)
"""


def text_of(value):
    return value if isinstance(value, str) else json.dumps(value, indent=2)


@pytest.mark.parametrize("major", airflow.VERSIONS)
def test_exports_go_both_ways(tradewind, pythons, major, tmp_path):  # noqa: F811
    def in_airflow(*lines):
        """Gives what its database then holds."""
        environment = airflow.environment(tmp_path) | {"AIRFLOW__DATABASE__LOAD_DEFAULT_CONNECTIONS": "false"}
        command = [pythons[major], "-c", _PROGRAM, *lines]
        done = subprocess.run(command, cwd=tradewind.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads((tradewind.folder / "held.json").read_text())

    name = f"db{major}"
    before = in_airflow(
        "db migrate",
        *(
            f"variables set {key} '{text_of(value)}'" + f" --description '{description}'" * bool(description)
            for key, (value, description) in VARIABLES.items()
        ),
        f"connections add {name} --conn-json '{json.dumps(CONNECTION | {'description': 'Sales'})}'",
        f"pools set {name} 4 Guard",
        *(f"{kind} export {kind}.json" for kind in ("variables", "connections", "pools")),
        *(f"connections export connections.{ending}" for ending in ("yaml", "env")),
    )

    tradewind("variables import variables.json")
    for key, (value, description) in VARIABLES.items():
        [found] = tradewind.json(f"variables get {key}")
        assert (found["value"], found["description"]) == (text_of(value), description if major > 2 else None)
    for ending in ("json", "yaml", "env"):
        tradewind(f"connections import connections.{ending} --overwrite")
        assert tradewind.json(f"connections get {name}")[0].items() >= (CONNECTION | {"description": "Sales"}).items()
    tradewind("pools import pools.json")
    for kind, file in (("variables", "connections"), ("variables", "pools"), ("pools", "connections")):
        assert f"holds {file.title()}" in tradewind(f"{kind} import {file}.json", exit_code=2).stderr
    tradewind("connections import variables.json", exit_code=2)

    for line in (
        "variables export bare.json",
        "variables export --descriptions described.json",
        "pools export ours.json",
    ):
        tradewind(line)
    emptied = [*(f"variables delete {key}" for key in VARIABLES), f"pools delete {name}"]
    for ending, file in (("json", "described" if major > 2 else "bare"), ("yaml", "bare"), ("env", "bare")):
        tradewind(f"connections export ours-too.{ending}")
        after = in_airflow(
            *(*emptied, f"connections delete {name}"),
            *(f"variables import {file}.json", f"connections import ours-too.{ending}", "pools import ours.json"),
        )
        assert after["variables"] == {
            key: [value, description if file == "described" else None]
            for key, (value, description) in before["variables"].items()
        }
        description = None if ending == "env" else "Sales"
        assert after["connections"][name] == before["connections"][name] | {"description": description}
        assert after["pools"][name] == [4, "Guard"]
