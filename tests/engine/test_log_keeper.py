"""Logs are stored masked and capped, and can be taken up where they stopped."""

import asyncio
import random

from tests.engine.harness import at
from tradewind.engine.act.log_keeper import LogKeeper
from tradewind.store import logs

MIB = 2**20


def keeper_of(tw, limit=2**30):
    return LogKeeper(tw.database, limit, lambda: tw.now, lambda name, size: None)


def opened(keeper, name, secrets=(), *resume_point):
    keeper.open(name, secrets, *resume_point)
    return keeper.writers[name]


async def close(keeper, writer):
    await asyncio.gather(writer.close(), keeper.flush())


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


async def test_the_oldest_logs_go_when_the_store_is_full(tw):
    keeper = keeper_of(tw, limit=25_000)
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
