"""What an engine costs once its work is done."""

import gc

from sqlalchemy import Engine, event

from tradewind.engine.live import LiveAttempt, LiveRun

BUSY = """
    dagrunTimeout: 1d
    onSuccess: [{bash: exit 0}]
    defaultArgs: {executionTimeout: 1d, sla: 1d, retries: 1, retryDelay: 1s}
    tasks: [{id: t, bash: 'echo hi; sleep 1; exit {{ 2 - ti.try_number }}', outlets: [a]}]
"""


def sizes(engine):
    world = engine.world
    holders = [world, world.timers, engine.logs, engine.outbox, *world.dags.values()]
    parts = [(index, name, getattr(each, name)) for index, each in enumerate(holders) for name in dir(each)]
    return {(index, name): len(part) for index, name, part in parts if isinstance(part, dict | list | set)}


async def test_a_settled_engine_makes_no_query_and_changes_no_status(tw):
    tw.dag("yearly", "{schedule: '@yearly', tasks: [{id: t, empty: {}}]}")
    await tw.run(BUSY)
    tw.statuses.clear()
    statements = []

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        await tw.run_for("30d")
        assert (statements, tw.statuses) == ([], {})
        tw.trigger("d")
        await tw.run_for(0)
        assert statements
    finally:
        event.remove(Engine, "before_cursor_execute", note)


async def test_memory_returns_to_its_baseline_after_many_runs(tw):
    tw.dag("consumer", "{datasets: {any: [a], runs: each}, tasks: [{id: t, empty: {}}]}")
    await tw.run(BUSY)
    baseline = sizes(tw.engine)
    for _ in range(100):
        tw.trigger("d")
    await tw.run_for("1h")
    assert len(tw.rows("run", state="success")) == 202
    assert sizes(tw.engine) == baseline
    gc.collect()
    runs = [each.task.run if type(each) is LiveAttempt else each for each in gc.get_objects()]
    assert not [run for run in runs if type(run) is LiveRun and run.dag in tw.engine.world.dags.values()]
