"""Logs are stored masked and capped, in bounded memory, and can be taken up where they stopped."""

import asyncio
import random
from contextlib import asynccontextmanager

import pytest

from tests.engine.harness import ONE_STORE, at
from tradewind.engine import log_keeper
from tradewind.engine.log_keeper import LogKeeper
from tradewind.store import logs
from tradewind.store.database import StoreError
from tradewind.store.log_space import footprint

MIB = 2**20


def keeper_of(tw, limit=2**30):
    return LogKeeper(tw.blobs, limit, lambda: tw.now)


def opened(keeper, name, secrets=(), *resume_point):
    keeper.open(name, secrets, *resume_point)
    return keeper.writers[name]


async def close(keeper, writer):
    await asyncio.gather(writer.close(), keeper.flush())


@asynccontextmanager
async def serving(keeper):
    async with asyncio.TaskGroup() as group:
        task = group.create_task(keeper.serve())
        yield
        task.cancel()


def execute(tw, statement):
    with tw.sql.begin() as connection:
        connection.exec_driver_sql(statement)


def assert_counted(tw):
    assert tw.rows("log_space")[0].used == sum(footprint(len(chunk.data)) for chunk in tw.rows("log_chunk"))


async def test_a_long_log_keeps_its_start_and_end_and_marks_the_gap(tw):
    keeper = keeper_of(tw)
    writer = opened(keeper, "a")
    for index in range(24):
        writer.write(bytes([ord("A") + index]) * MIB)
        if index in (3, 11, 20):
            await keeper.flush()
    await close(keeper, writer)
    head, tail = (b"".join(bytes([letter]) * MIB for letter in letters) for letters in (b"ABCDE", b"TUVWX"))
    gap = f"\n[tradewind: {14 * MIB} bytes of this log were not kept]\n".encode()
    assert await tw.log_of("a", writer.size) == (head + gap + tail).decode()
    assert set(await keeper.tail("a")) == {"X"}
    assert_counted(tw)


async def test_the_oldest_logs_go_when_the_store_is_full(tw):
    keeper = keeper_of(tw, limit=30_000)
    for minute, name in enumerate("abcd"):
        tw.now, writer = at(minutes=minute), opened(keeper, name)
        writer.write(random.Random(minute).randbytes(10_000))
        await close(keeper, writer)
    assert [chunk.attempt for chunk in tw.rows("log_chunk")] == ["c", "d"]
    assert "10000 bytes of this log were not kept" in await tw.log_of("a", 10_000)


async def test_a_secret_is_masked_across_writes_and_flushes(tw):
    keeper = keeper_of(tw)
    writer = opened(keeper, "a", ["canary"])
    for piece in (b"a ca", b"na", b"ry, a can"):
        writer.write(piece)
        await keeper.flush()
    await close(keeper, writer)
    assert await tw.log_of("a") == "a ***, a can"


async def test_the_place_to_resume_from_is_never_inside_a_secret_and_never_forgotten(tw):
    keeper = keeper_of(tw)
    opened(keeper, "a", ["canary"]).write(b"one\n", "1")
    await keeper.flush()
    successor = keeper_of(tw)
    opened(successor, "a", ["canary"], *await logs.resume_point(tw.database, "a")).write(b"two can", "2")
    await successor.flush()
    assert await logs.resume_point(tw.database, "a") == (8, "1")


@ONE_STORE
async def test_readers_wait_for_the_store_in_turn_and_nothing_is_lost(tw, monkeypatch):
    monkeypatch.setattr(log_keeper, "MOST_UNSTORED", 10_000)
    keeper, most_unstored, order = keeper_of(tw), 0, []

    async def read(writer):
        nonlocal most_unstored
        for _ in range(10):
            await writer.room()
            writer.write(writer.name.encode() * 1000)
            order.append(writer.name)
            most_unstored = max(most_unstored, sum(each.unstored for each in keeper.writers.values()))
            await asyncio.sleep(0)
        await writer.close()

    names = "abcdefghijklmnopqrstuvwxy"
    async with serving(keeper):
        await asyncio.gather(*(read(opened(keeper, name)) for name in names))
    assert most_unstored == 10_000
    assert set(order[:50]) == set(names)
    assert [await tw.log_of(name) for name in names] == [name * 10_000 for name in names]


async def test_a_write_that_fails_is_tried_again_with_nothing_lost(tw, caplog):
    keeper = keeper_of(tw)
    writer = opened(keeper, "a")
    execute(tw, "ALTER TABLE log_chunk RENAME TO away")
    async with serving(keeper):
        writer.write(b"one ")
        async with asyncio.timeout(60):
            while "cannot store tasks' logs" not in caplog.text:  # noqa: ASYNC110 (a log record has no event)
                await asyncio.sleep(0.05)
        writer.write(b"two")
        execute(tw, "ALTER TABLE away RENAME TO log_chunk")
        await writer.close()
    assert await tw.log_of("a", writer.size) == "one two"
    assert_counted(tw)


@pytest.mark.parametrize("error", [StoreError, asyncio.CancelledError])
@pytest.mark.parametrize("committed", [False, True])
async def test_a_write_that_is_cut_off_is_stored_and_counted_once(tw, monkeypatch, error, committed):
    async def cut_off(*arguments, **options):
        monkeypatch.undo()
        if committed:
            await logs.append(*arguments, **options)
        raise error

    keeper = keeper_of(tw)
    opened(keeper, "a").write(b"one")
    monkeypatch.setattr(logs, "append", cut_off)
    with pytest.raises(error):
        await keeper.flush()
    await keeper.flush()
    assert await tw.log_of("a") == "one"
    assert_counted(tw)
