"""What a new leader compares its watches with, before it takes anything as deleted."""

from tradewind.store.queries import resources_in_use


async def test_only_resources_with_something_open_are_in_use(tw):
    slow = "{schedule: '@daily', tasks: [{id: a, bash: sleep %d}]}"
    for name in ("kept", "deleted"):
        tw.dag(name, slow % 1)
    tw.trigger("kept", "finished")
    await tw.run_for("1m")
    tw.delete("DAG", "deleted")
    tw.dag("kept", slow % 600)
    tw.trigger("kept", "running")
    tw.apply("Dataset", "sales")
    tw.apply("Backfill", "going", {"dagId": "kept", "startDate": "2024-02-01", "endDate": "2024-02-02"})
    await tw.run_for("1m")
    in_use = [("Backfill", "team", "going", 1), ("DAG", "team", "kept", 2), ("DAGRun", "team", "running", 1)]
    assert sorted(await resources_in_use(tw.database)) == [*in_use, ("Dataset", "team", "sales", 1)]
