import asyncio
from collections import Counter

from tradewind.waiting import Turns


async def order_of(turns, askers):
    """In which they were served, and the most that were at once."""
    served, running, most = [], Counter(), Counter()

    async def work(namespace, dag_id):
        nonlocal most
        own = Counter([(namespace, dag_id), namespace, "all"])
        async with turns.take(namespace, dag_id):
            served.append(namespace + dag_id)
            running.update(own)
            most |= running
            await asyncio.sleep(0)
            running.subtract(own)

    await asyncio.gather(*(work(*asker) for asker in askers))
    return served, most


async def test_a_backlog_takes_only_its_share():
    _, most = await order_of(Turns(in_all=3, per_namespace=2, per_dag=1), ["a1", "a2", "a3", "b1", "b2"] * 10)
    assert (most["all"], most["a"], most["a", "1"]) == (3, 2, 1)


async def test_a_latecomer_waits_for_one_turn_of_each_backlog():
    served, _ = await order_of(Turns(in_all=1, per_namespace=1, per_dag=1), ["a1"] * 50 + ["b1", "b2"] * 50 + ["c1"])
    assert served[:3] == ["a1", "b1", "c1"]


async def test_one_that_gives_up_waiting_holds_nothing():
    turns = Turns(in_all=1, per_namespace=1, per_dag=1)
    async with turns.take("a", "1"):
        waiting = asyncio.create_task(order_of(turns, ["b1"]))
        await asyncio.wait([waiting], timeout=0.01)
        waiting.cancel()
    assert (await order_of(turns, ["b1"]))[0] == ["b1"]
