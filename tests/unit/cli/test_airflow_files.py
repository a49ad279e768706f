import json
import stat
from functools import partial
from itertools import permutations

import pytest

from tradewind.cli.files import read, write
from tradewind.formats.connections import (
    FileFormat,
    Serialization,
    format_connections,
    from_uri,
    read_connections,
    to_uri,
)
from tradewind.formats.documents import CONNECTION_FIELDS, Malformed
from tradewind.formats.pools import format_pools, read_pools
from tradewind.formats.variables import format_variables, read_variables

WAREHOUSE = {
    "conn_id": "warehouse",
    "conn_type": "google_cloud",
    "description": None,
    "login": "zoë@corp",
    "password": "p@ss:/#?% =",
    "host": "https://db.example",
    "port": 5432,
    "schema": "a/b",
    "extra": '{"retries": 3}',
}


@pytest.fixture
def saved(tmp_path):
    def save(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read(tmp_path / name)

    return save


@pytest.mark.parametrize(
    ("uri", "fields"),
    [
        (
            "postgresql://u:p%2Fw@DB:5432/sales?sslmode=require",
            {"conn_type": "postgres", "login": "u", "password": "p/w", "host": "db", "port": 5432, "schema": "sales"}
            | {"extra": '{"sslmode": "require"}'},
        ),
        ("google-cloud-platform://", {"conn_type": "google_cloud_platform"}),
        ("http://https://u@example.com", {"conn_type": "http", "login": "u", "host": "https://example.com"}),
        ("postgres://%2FRun%2Fpg/db", {"conn_type": "postgres", "host": "/Run/pg", "schema": "db"}),
        ("aws:///?__extra__=%7B%22a%22%3A+1%7D", {"conn_type": "aws", "extra": '{"a": 1}'}),
        ("pg://u:p@ss:w@h", {"conn_type": "pg", "login": "u", "password": "p@ss:w", "host": "h"}),
        ("gcp://?as=sa@corp.example", {"conn_type": "gcp", "extra": '{"as": "sa@corp.example"}'}),
        ("redis://@:6379", {"conn_type": "redis", "port": 6379}),
        ("aws://?endpoint_url=http://s3:9000", {"conn_type": "aws", "extra": '{"endpoint_url": "http://s3:9000"}'}),
    ],
)
def test_a_uri_is_taken_apart_and_put_together(uri, fields):
    connection = from_uri(uri)
    assert {name: value for name, value in connection.items() if value} == fields
    assert {name: value for name, value in from_uri(to_uri(connection)).items() if value} == fields


@pytest.mark.parametrize(
    "uri",
    [
        *("canary", "://canary", "a://b://c://canary", "pg://u:[canary]@h", "pg://u:canary"),
        *("pg://u:canary/x@h", "pg://u:1234/canary@h/db", "pg://u:/canary@h", "pg://u:p@ss/canary@h"),
        *("pg://u:1234?canary@h/db", "pg://u:12?a=canary@h", "pg://u:p@canary?a=b@h", "pg://u:1#canary@h"),
        *("pg://etl://canary@h", "http://to/canary@h", "http://to?canary@h", "http://https://u:1/canary@h"),
    ],
)
def test_a_bad_uri_is_refused_without_being_quoted(uri):
    with pytest.raises(Malformed, match="is not a connection URI") as refusal:
        from_uri(uri)
    assert "canary" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("ending", "serialization"), [("json", "uri"), ("yaml", "uri"), ("env", "uri"), ("env", "json")]
)
def test_exported_connections_come_back_however_the_file_was_saved(saved, ending, serialization, encoding):
    text = format_connections([WAREHOUSE], FileFormat(ending), Serialization(serialization))
    assert read_connections(saved(f"c.{ending}", text.replace("\n", "\r\n"), encoding)) == [WAREHOUSE]


def test_a_connections_file_may_use_each_of_airflows_spellings(saved):
    text = """
    a: mysql://h
    b: [mysql://h]
    c: {uri: "mysql://h", conn_id: c}
    d: {conn_type: mysql, host: h, port: "3306", extra_dejson: {x: 1}}
    e: {conn_type: mysql, host: h, extra: {x: 1}}
    """
    found = read_connections(saved("c.yml", text))
    assert {(each["conn_type"], each["host"]) for each in found} == {("mysql", "h")}
    assert [(each["port"], each["extra"]) for each in found[3:]] == [(3306, '{"x": 1}'), (None, '{"x": 1}')]
    assert set(found[0]) == {"conn_id", *CONNECTION_FIELDS}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("c.json", '{"a": {"password": "canary",\n}}', "is not JSON: .*; remove the comma after the last item"),
        ("c.json", '{\n// canary\n"a": "x://h"}', "c.json:2: is not JSON: .*; remove the comment"),
        ("c.json", '{"a": "x://canary" "b"}', "c.json:1: is not JSON: .*; write it like"),
        ("c.json", "```json\n{}\n```", "remove the lines of backticks"),
        ("c.yaml", "a:\n  conn_type:\xa0x\n  password: canary", "replace the no-break space"),
        ("c.yaml", "a:\n\tpassword: canary", "c.yaml:2: is not YAML; indent with spaces"),
        ("c.env", "\n", "c.env: is empty"),
        ("c.json", "[]", "does not hold names with their values"),
        ("c.json", '{"a": {"conn_type": "x", "pasword": "canary"}}', "a: has the unknown field pasword"),
        ("c.json", '{"a": {"host": "h"}}', "a: has no conn_type"),
        ("c.json", '{"a": {"conn_type": "x", "port": "canary"}}', "a: port is not a whole number"),
        ("c.json", '{"a": {"uri": "x://h", "host": "h"}}', "has both a uri and separate fields"),
        ("c.yaml", "a: {conn_type: x, password: 0123}", "a: password is not text; put it in quotes"),
        ("c.yaml", "a:\n  password: *canary", "c.yaml:2: is not YAML"),
        ("c.env", "# a comment\n\ncanary", "c.env:3: has no name or no value"),
        ("c.env", "a=x://h\na=x://canary", "c.env:2: a is set twice"),
        ("c.env", "a=x://h  # canary", "give a comment its own line"),
        ("c.env", "pg://u:canary@h/db?sslmode=require", "c.env:1: has no name or no value"),
        ("c.env", 'a={"conn_type": "x", "host": "h", "host": "canary"}', "a: host is set twice"),
        ("c.env", "a=x://h?k=1&k=canary", "a: is not a connection URI, since k is set twice"),
        ("c.env", "a=x://h?__extra__=%7B%7D&k=canary", "has settings beside __extra__"),
        ("c.json", '{"a": "x://h", "a": "x://canary"}', "c.json: a is set twice"),
        ("c.json", '{"pg://u:canary@h": "a"}', "has a URI in the place of an id"),
        ("c.json", '{"a": {"uri": "pg://u:1/canary@h"}}', "a: is not a connection URI"),
        ("c.yaml", "a: x://h\n'a': x://canary", "c.yaml: a is set twice"),
        ("c.yaml", "a:\n  password: x\n  password: canary", "password is set twice"),
        ("c.yaml", "a: {conn_type: x, password: ab,canary: 1}", "a: has an unknown field"),
        ("c.txt", "", "end it in .json, .yaml, .yml or .env"),
    ],
)
def test_a_bad_connections_file_is_named_with_its_fault_and_no_secret(saved, name, text, expected):
    with pytest.raises(Malformed, match=expected) as refusal:
        read_connections(saved(name, text))
    assert "canary" not in str(refusal.value)


@pytest.mark.parametrize(
    "line",
    [
        'a="x://:p%20%23w%27@h"',
        "export a='x://:p%20%23w%27@h'",
        """a='{"conn_type": "x", "password": "p #w'"}'""",
        """a={"conn_type": "x", "password": "p #w'"}""",
    ],
)
def test_an_env_file_may_be_written_for_a_shell(saved, line):
    [found] = read_connections(saved("c.env", line))
    assert (found["conn_id"], found["password"]) == ("a", "p #w'")


def test_a_file_in_a_legacy_encoding_is_refused_rather_than_guessed(saved):
    with pytest.raises(Malformed, match="save the file as UTF-8"):
        read_variables(saved("v.json", '{"city": "Zürich"}', "cp1252"))


def test_airflows_variables_file_comes_back_byte_for_byte(saved):
    text = json.dumps({"a": "é", "b": {"x": [1]}, "c": 4.5, "d": None, "e": True, "f": ""}, indent=4) + "\n"
    variables = read_variables(saved("v.json", text))
    assert (variables[1]["value"], variables[3]["value"]) == ('{\n  "x": [\n    1\n  ]\n}', "null")
    assert format_variables(variables) == text


@pytest.mark.parametrize("description", [None, "Why"])
@pytest.mark.parametrize(
    "value",
    ["1.10", '"quoted"', "1e3", "NaN", "007", " 5", "12", '{"value": 1, "description": "d"}', '{"conn_type": "x"}'],
)
def test_a_variable_that_looks_like_json_survives_export_and_import(saved, value, description):
    variables = [{"key": "k", "value": value, "description": description}]
    assert read_variables(saved("v.json", format_variables(variables, descriptions=True))) == variables


@pytest.mark.parametrize(
    "entry", [{"value": 1}, {"value": 1, "description": "d", "unit": "s"}, {"value": 1, "description": 2}]
)
def test_only_airflows_wrapper_is_unwrapped(saved, entry):
    [variable] = read_variables(saved("v.json", json.dumps({"k": entry})))
    assert (json.loads(variable["value"]), variable["description"]) == (entry, None)


READERS = {"Variables": read_variables, "Connections": read_connections, "Pools": partial(read_pools, warn=print)}
EXPORTS = {
    "Variables": {"url": "https://example.com", "b": {"description": "d", "value": "canary"}},
    "Connections": {"db": {"conn_type": "postgres", "description": None, "password": "canary"}},
    "Pools": {"db": {"slots": 1, "description": "", "include_deferred": False}},
}


@pytest.mark.parametrize(("given", "wanted"), list(permutations(READERS, 2)))
def test_an_export_of_another_kind_is_refused(saved, given, wanted):
    with pytest.raises(Malformed, match=f"f.json: holds {given}, not {wanted}; import it as {given}"):
        READERS[wanted](saved("f.json", json.dumps(EXPORTS[given])))


@pytest.mark.parametrize("kind", READERS)
def test_a_key_that_is_given_twice_is_refused(saved, kind):
    entries = json.dumps(EXPORTS[kind])[1:-1]
    with pytest.raises(Malformed, match=r"f\.json: \w+ is set twice"):
        READERS[kind](saved("f.json", f"{{{entries}, {entries}}}"))


def test_a_variable_among_others_may_look_like_a_connection(saved):
    assert len(read_variables(saved("v.json", json.dumps(EXPORTS["Connections"] | {"region": "eu"})))) == 2


def test_a_yaml_entry_may_override_what_it_merges(saved):
    found = read_connections(saved("c.yaml", "a: &a {conn_type: x, host: one}\nb: {<<: *a, host: two}"))
    assert [each["host"] for each in found] == ["one", "two"]


def test_airflows_pools_file_comes_back_byte_for_byte(saved):
    text = json.dumps({"db": {"description": "d", "include_deferred": False, "slots": -1}}, indent=4) + "\n"
    assert format_pools(read_pools(saved("p.json", text), print)) == text


@pytest.mark.parametrize("pool", [3, {}, {"slots": 1.5}, {"slots": True}])
def test_a_pool_needs_a_whole_number_of_slots(saved, pool):
    with pytest.raises(Malformed, match="the pool db has no whole number of slots"):
        read_pools(saved("p.json", json.dumps({"db": pool})), print)


def test_secrets_written_over_a_readable_file_make_it_private(tmp_path):
    file = tmp_path / "v.json"
    file.write_text("something longer")
    file.chmod(0o644)
    write(file, "{}", secret=True)
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("{}", 0o600)
