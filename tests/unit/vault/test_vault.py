import base64
from datetime import UTC, datetime, timedelta

import pytest

from tradewind.resources.connection import ConnectionSpec
from tradewind.resources.kinds import READABLE_LABEL
from tradewind.resources.variable import VariableSpec
from tradewind.templating.inputs import ConnectionValue, Unreadable, Value
from tradewind.vault.keyring import KeyRing, generate_key
from tradewind.vault.vault import Health, Vault

RING = KeyRing(generate_key())
THEN = datetime(2024, 1, 1, tzinfo=UTC)
FROM_SECRET = {"secretKeyRef": {"name": "store", "key": "k"}}
FROM_CONFIG_MAP = {"configMapKeyRef": {"name": "store", "key": "k"}}


@pytest.fixture
def vault():
    return Vault(RING)


def put_variable(vault, name="v", *, namespace="team", age=0, **spec):
    created_at = THEN - timedelta(seconds=age)
    return vault.put("Variable", namespace, name, VariableSpec.model_validate(spec), created_at=created_at)


def put_connection(vault, name="db", **spec):
    return vault.put("Connection", "team", name, ConnectionSpec.model_validate(spec), created_at=THEN)


def put_store(vault, kind="Secret", *, namespace="team", readable="true", **content):
    resource = {"metadata": {"labels": {READABLE_LABEL: readable}}, **content}
    return vault.put(kind, namespace, "store", resource, created_at=THEN)


def variables(*names):
    return {("Variable", "team", name) for name in names}


def b64(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize(
    ("spec", "by_default"),
    [
        ({"value": "hunter2"}, False),
        ({"valueFrom": FROM_CONFIG_MAP}, False),
        ({"valueFrom": FROM_SECRET}, True),
        ({"encryptedValue": RING.encrypt("team", "hunter2")}, True),
    ],
)
@pytest.mark.parametrize("stated", [None, True, False])
def test_the_source_decides_what_is_sensitive_unless_the_spec_says(vault, spec, by_default, stated):
    put_store(vault, data={"k": b64(b"hunter2")})
    put_store(vault, "ConfigMap", data={"k": "hunter2"})
    put_variable(vault, **spec, sensitive=stated)
    sensitive = by_default if stated is None else stated
    assert vault.variable("team", "v").value == "hunter2"
    assert ("hunter2" in vault.variable("team", "v").secrets) == sensitive
    assert vault.health("Variable", "team", "v") == Health("v", sensitive, None, "Resolved")


def test_the_strings_within_a_sensitive_json_value_are_secrets_too(vault):
    put_variable(vault, value='{"db": {"password": "hunter2"}}', sensitive=True)
    assert "hunter2" in vault.variable("team", "v").secrets


def test_a_variable_follows_its_secret_whichever_comes_first(vault):
    put_variable(vault, valueFrom=FROM_SECRET)
    put_variable(vault, "unrelated", value="x")
    assert vault.health("Variable", "team", "v").reason == "SecretNotFound"
    assert put_store(vault, data={"k": b64(b"one")}) == variables("v")
    assert vault.variable("team", "v").value == "one"
    assert put_store(vault, data={"k": b64(b"one")}) == set()
    put_store(vault, data={"k": b64(b"one")}, stringData={"k": "two"})
    assert vault.variable("team", "v").value == "two"
    assert vault.remove("Secret", "team", "store") == variables("v")
    with pytest.raises(Unreadable, match=r"Variable v cannot be read: spec\.valueFrom\.secretKeyRef: the Secret store"):
        vault.variable("team", "v")


def test_a_variable_that_changes_its_source_no_longer_follows_the_old_one(vault):
    put_variable(vault, valueFrom=FROM_SECRET)
    put_variable(vault, value="plain")
    assert put_store(vault, stringData={"k": "x"}) == set()


@pytest.mark.parametrize(
    ("secret", "reason", "words"),
    [
        ({"readable": "false", "stringData": {"k": "x"}}, "SecretNotFound", 'tradewind.dev/readable: "true"'),
        ({"namespace": "other", "stringData": {"k": "x"}}, "SecretNotFound", "not in the namespace team"),
        ({"stringData": {"other": "x"}}, "KeyNotFound", "has no key k"),
        ({"data": None}, "KeyNotFound", "has no key k"),
        ({"data": {"k": b64(b"\xff\xfe")}}, "NotText", "UTF-8"),
        ({"data": {"k": "not base64"}}, "NotText", "base64"),
        ({"stringData": {"k": 5}}, "NotText", "quoted string"),
    ],
)
def test_a_secret_that_cannot_be_used_is_explained(vault, secret, reason, words):
    put_store(vault, **secret)
    put_variable(vault, valueFrom=FROM_SECRET)
    health = vault.health("Variable", "team", "v")
    assert health.reason == reason
    assert words in health.problem


def test_taking_the_label_off_a_secret_withdraws_its_value(vault):
    put_store(vault, stringData={"k": "x"})
    put_variable(vault, valueFrom=FROM_SECRET)
    assert put_store(vault, readable=None, stringData={"k": "x"}) == variables("v")
    with pytest.raises(Unreadable):
        vault.variable("team", "v")


def test_a_token_copied_from_another_namespace_is_unreadable(vault):
    put_variable(vault, encryptedValue=RING.encrypt("other", "hunter2"))
    health = vault.health("Variable", "team", "v")
    assert health.reason == "Undecryptable"
    assert health.problem.startswith("spec.encryptedValue: it was not encrypted for the namespace team")


@pytest.mark.parametrize("order", [("old", "young"), ("young", "old")])
def test_the_oldest_claimant_keeps_a_key_until_it_is_removed(vault, order):
    for name in order:
        changed = put_variable(vault, name, key="shared", value=name, age=10 if name == "old" else 0)
    assert changed == variables("old", "young")
    assert vault.variable("team", "shared").value == "old"
    loser = vault.health("Variable", "team", "young")
    assert loser.reason == "KeyConflict"
    assert "spec.key: shared belongs to the older Variable old" in loser.problem

    assert vault.remove("Variable", "team", "old") == variables("young")
    assert vault.variable("team", "shared").value == "young"
    assert vault.health("Variable", "team", "young").problem is None


def test_changing_a_key_frees_the_old_one(vault):
    put_variable(vault, "a", key="shared", value="a")
    put_variable(vault, "b", key="shared", value="b")
    assert put_variable(vault, "a", key="own", value="a") == variables("a", "b")
    assert [vault.variable("team", key).value for key in ("own", "shared")] == ["a", "b"]


def test_a_broken_owner_does_not_yield_to_a_younger_claimant(vault):
    put_variable(vault, "old", key="shared", valueFrom=FROM_SECRET, age=10)
    put_variable(vault, "young", key="shared", value="x")
    with pytest.raises(Unreadable):
        vault.variable("team", "shared")


def test_a_connection_gathers_its_parts(vault):
    put_store(vault, stringData={"k": "hunter2"})
    extra = RING.encrypt("team", '{"a": 1}')
    spec = {"type": "postgres", "host": "h", "port": 5432, "schema": "s", "login": "me"}
    put_connection(vault, connId="main_db", passwordFrom=FROM_SECRET, encryptedExtra=extra, **spec)
    expected = ConnectionValue("main_db", "postgres", "h", 5432, "s", "me", "hunter2", '{"a": 1}')
    assert vault.connection("team", "main_db") == expected
    assert vault.health("Connection", "team", "db") == Health("main_db", True, None, "Resolved")
    assert vault.remove("Secret", "team", "store") == {("Connection", "team", "db")}
    assert vault.health("Connection", "team", "db").problem.startswith("spec.passwordFrom.secretKeyRef:")


@pytest.mark.parametrize("extra", ["hunter2", '["hunter2"]'])
def test_an_extra_that_is_not_a_json_object_is_refused_unquoted(vault, extra):
    put_connection(vault, encryptedExtra=RING.encrypt("team", extra))
    assert vault.health("Connection", "team", "db").reason == "ExtraNotJSON"
    with pytest.raises(Unreadable, match=r"spec\.encryptedExtra") as raised:
        vault.connection("team", "db")
    assert "hunter2" not in str(raised.value)


def test_a_script_is_read_from_a_config_map_and_never_from_a_secret(vault):
    put_store(vault, stringData={"k": "hunter2"})
    with pytest.raises(Unreadable, match="bashFrom: the ConfigMap store"):
        vault.config_map_text("team", "store", "k")
    put_store(vault, "ConfigMap", data={"k": "echo 1"}, binaryData={"b": b64(b"echo 2")})
    assert [vault.config_map_text("team", "store", key) for key in "kb"] == ["echo 1", "echo 2"]


def test_lookups_see_one_namespace_as_it_is_now(vault):
    lookups = vault.lookups("team", lambda task_id, map_indexes: {"extract": Value(3)}[task_id])
    put_variable(vault, namespace="other", value="theirs")
    assert (lookups.variable("v"), lookups.connection("db")) == (None, None)
    put_variable(vault, value="ours")
    put_connection(vault, host="h")
    assert (lookups.variable("v").value, lookups.connection("db").host) == ("ours", "h")
    assert lookups.pull("extract", None) == Value(3)


def test_removing_what_is_not_there_changes_nothing(vault):
    assert vault.remove("Variable", "team", "v") == vault.remove("Secret", "team", "store") == set()
