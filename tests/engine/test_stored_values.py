import asyncio

import pytest

from tests.engine.harness import HOME
from tradewind.engine.operations import rotation, values
from tradewind.engine.operations.values import NewPool, NewVariable
from tradewind.engine.refusals import Conflict, NotFound, Refused
from tradewind.templating.inputs import ConnectionValue
from tradewind.vault.keyring import KeyRing, generate_key

SECRET = "canary-4f1c9"


async def do(tw, operation, *args, namespace=HOME, **kwargs):
    call = asyncio.create_task(operation(tw.engine.session("dev", namespace), *args, **kwargs))
    while not call.done():
        await tw.run_for(0)
        await asyncio.wait([call], timeout=0.001)
    return call.result()


async def put(tw, *items, on_existing="overwrite", **kwargs):
    setters = {NewVariable: values.set_variables, ConnectionValue: values.set_connections, NewPool: values.set_pools}
    return await do(tw, setters[type(items[0])], items, on_existing=on_existing, **kwargs)


async def read(tw, key, **kwargs):
    return (await do(tw, values.get_value, values.VARIABLES, key, reveal=True, **kwargs)).value


async def use_keys(tw, *keys):
    tw.keyring = KeyRing(",".join(keys))
    await tw.restart()


async def test_stored_values_reach_templates_after_a_restart_and_are_never_kept_in_the_clear(tw):
    await put(tw, NewVariable("token", SECRET), NewVariable("plain", f"plain-{SECRET}", sensitive=False))
    await put(tw, ConnectionValue("db", host="h", password=f"pass-{SECRET}", extra=f'{{"k": "extra-{SECRET}"}}'))
    await tw.restart()
    await tw.run('tasks: [{id: t, bash: "echo {{ var.value.token }} {{ conn.db.host }} {{ conn.db.password }}"}]')
    assert await tw.log("t") == "*** h ***\n"
    assert await read(tw, "token") == SECRET
    assert SECRET not in tw.everything_kept()


async def test_only_a_reveal_shows_what_is_sensitive_and_it_is_audited(tw):
    await put(tw, NewVariable("a", SECRET), NewVariable("b", "open", sensitive=False))
    await put(tw, ConnectionValue("db", schema="s", password=SECRET))
    assert [each.value for each in await do(tw, values.list_values, values.VARIABLES)] == [None, "open"]
    assert [(each.schema, each.password) for each in await do(tw, values.list_values, values.CONNECTIONS)] == [
        ("s", None)
    ]
    assert await read(tw, "b") == "open"
    assert len(tw.rows("audit")) == 2
    assert await read(tw, "a") == SECRET
    assert [each.password for each in await do(tw, values.list_values, values.CONNECTIONS, reveal=True)] == [SECRET]
    assert {line.action for line in tw.rows("audit")} > {"reveal variable", "export connections"}


async def test_a_namespace_sees_only_its_own_values(tw):
    await put(tw, NewVariable("a", SECRET))
    assert await do(tw, values.list_values, values.VARIABLES, reveal=True, namespace="other") == []
    with pytest.raises(NotFound):
        await do(tw, values.delete, "Variable", "a", namespace="other")


async def test_a_resource_owns_its_key_and_the_stored_value_returns_when_it_goes(tw):
    await put(tw, NewVariable("k", "stored"))
    tw.apply("Variable", "from-git", {"key": "k", "value": "git"})
    await tw.run_for(0)
    assert await read(tw, "k") == "git"
    with pytest.raises(Conflict, match="from-git"):
        await put(tw, NewVariable("k", "mine"))
    with pytest.raises(Conflict, match="from-git"):
        await do(tw, values.delete, "Variable", "k")
    tw.delete("Variable", "from-git")
    await tw.restart()
    assert await read(tw, "k") == "stored"


@pytest.mark.parametrize("restart", [False, True])
async def test_nothing_stands_in_for_an_invalid_resource(tw, restart):
    await put(tw, ConnectionValue("db", host="stored"))
    valid = {"Variable": {"key": "k", "value": "git"}, "Connection": {"connId": "db", "host": "git"}}
    for kind, spec in valid.items():
        tw.apply(kind, "from-git", spec)
        assert tw.apply(kind, "from-git", spec | {"password": SECRET})
    await (tw.restart() if restart else tw.run_for(0))
    reads = {"Variable": "var.value.get('k', 'default')", "Connection": "conn.db.host"}
    await tw.run({"tasks": [{"id": kind, "bash": f"echo {{{{ {read} }}}}"} for kind, read in reads.items()]})
    assert tw.runner.pods == []
    for kind, listing in (("Variable", values.VARIABLES), ("Connection", values.CONNECTIONS)):
        assert f"the {kind} from-git cannot be read: spec.password" in tw.tasks()[kind].reason
        assert [(each.source, each.problem[:13]) for each in await do(tw, values.list_values, listing)] == [
            ("from-git", "spec.password")
        ]
        tw.apply(kind, "from-git", valid[kind])
    tw.trigger("d")
    await tw.run_for("1m")
    assert [await tw.log(kind) for kind in valid] == ["git\n"] * 2
    assert SECRET not in tw.everything_kept()


async def test_a_batch_is_written_whole_or_not_at_all(tw):
    await put(tw, NewVariable("old", "1"))
    batch = (NewVariable("new", "2"), NewVariable("old", "2"))
    with pytest.raises(Conflict, match="old exists already"):
        await put(tw, *batch, on_existing="fail")
    assert [row.key for row in tw.rows("stored_value")] == ["old"]
    assert await put(tw, *batch, on_existing="skip") == ["new"]
    assert await read(tw, "old") == "1"


async def test_a_value_that_is_set_and_deleted_in_one_turn_stays_deleted(tw):
    await put(tw, NewPool("p", 1))
    session = tw.engine.session("dev", HOME)
    setting = asyncio.create_task(values.set_pools(session, [NewPool("p", 2)], on_existing="overwrite"))
    await asyncio.sleep(0)
    await tw.engine.turn()
    while not tw.engine.inbox:  # noqa: ASYNC110
        await asyncio.sleep(0.001)
    deleting = asyncio.create_task(values.delete(session, "Pool", "p"))
    await asyncio.sleep(0)
    await tw.engine.turn()
    await asyncio.gather(setting, deleting)
    assert tw.rows("stored_value") == []


async def test_bad_input_is_refused_without_quoting_the_value(tw):
    for items, cause in [
        ([NewVariable("k" * 251, SECRET)], "250 characters"),
        ([NewVariable("a\0b", SECRET)], "one line"),
        ([NewVariable("k", SECRET * 2**17)], "1 MiB"),
        ([NewVariable("k", f"{SECRET}\ud800")], "Unicode"),
        ([NewVariable("k", SECRET), NewVariable("k", SECRET)], "twice"),
        ([ConnectionValue("c", extra=SECRET)], "JSON object"),
        ([NewPool("p", -2)], "slots"),
    ]:
        with pytest.raises(Refused, match=cause) as refusal:
            await put(tw, *items)
        assert SECRET not in str(refusal.value)
    assert tw.rows("stored_value") == tw.rows("audit") == []


async def test_a_stored_pool_limits_tasks_and_shows_its_occupancy(tw):
    await put(tw, NewPool("p", 1))
    await tw.restart()
    await tw.run({"tasks": [{"id": name, "bash": "sleep 100", "pool": "p"} for name in "abc"]}, "1s")
    listed = [(pool.name, pool.slots, pool.occupied, pool.waiting) for pool in await do(tw, values.list_pools)]
    assert listed == [("default_pool", -1, 0, 0), ("p", 1, 1, 2)]
    await put(tw, NewPool("p", 3))
    await tw.run_for("1s")
    assert len(tw.runner.executions()) == 3


async def test_a_wrong_key_is_named_and_loses_nothing(tw):
    right = generate_key()
    await use_keys(tw, right)
    await put(tw, NewVariable("a", SECRET))
    await use_keys(tw, generate_key())
    assert "TRADEWIND_FERNET_KEY" in (await do(tw, values.list_values, values.VARIABLES))[0].problem
    with pytest.raises(Conflict, match="TRADEWIND_FERNET_KEY"):
        await read(tw, "a")
    with pytest.raises(Conflict, match="nothing was changed"):
        await do(tw, rotation.rotate_fernet_key)
    await use_keys(tw, right)
    assert await read(tw, "a") == SECRET


async def test_after_a_rotation_the_store_needs_only_the_new_key(tw, monkeypatch):
    monkeypatch.setattr(rotation, "_AT_A_TIME", 1)
    old, new = generate_key(), generate_key()
    await use_keys(tw, old)
    await put(tw, NewVariable("a", SECRET), NewVariable("hidden", "behind a resource"))
    await put(tw, ConnectionValue("db", password="pass-word", extra="{}"))
    tw.apply("Variable", "hidden", {"encryptedValue": await do(tw, values.encrypt, "in git")})
    tasks = [
        {"id": "makes", "bash": "result {{ var.value.a }}"},
        {"id": "long", "bash": "sleep 100; echo {{ var.value.a }}"},
        {"id": "uses", "dependsOn": ["makes", "long"], "bash": "echo {{ ti.xcom_pull('makes') | length }}"},
    ]
    await tw.run({"tasks": tasks}, "1h")
    await use_keys(tw, old)
    tw.trigger("d")
    await tw.run_for("10s")

    await use_keys(tw, new, old)
    # Three stored values, three results, and the secrets of the attempt that is running.
    assert await do(tw, rotation.rotate_fernet_key) == rotation.Rotation(3 + 3 + 1, ["Variable/hidden"])
    assert (await do(tw, rotation.rotate_fernet_key)).reencrypted == 0
    in_memory = next(iter(tw.engine.world.dags[HOME, "d"].runs.values())).find("makes").record.result
    assert in_memory == tw.tasks()["makes"].result

    tw.delete("Variable", "hidden")
    await use_keys(tw, new)
    await tw.run_for("1h")
    assert (await tw.log("long"), await tw.log("uses")) == ("***\n", f"{len(SECRET)}\n")
    assert all(SECRET in tw.keyring.decrypt(HOME, row.result) for row in tw.rows("task_instance", task_id="makes"))
    assert await read(tw, "hidden") == "behind a resource"
    assert (await do(tw, values.get_value, values.CONNECTIONS, "db", reveal=True)).password == "pass-word"
