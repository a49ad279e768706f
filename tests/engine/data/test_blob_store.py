"""The blob store in the database, its collector, and logs in a real bucket."""

import hashlib
import os

import pytest

from tests.engine.harness import HOME
from tests.servers.s3 import environment_for
from tradewind.engine.refusals import NotAllowed
from tradewind.store.blobs import RELAYED_PIECE, NoRoom
from tradewind.store.log_space import footprint
from tradewind.templating.inputs import Unreadable

WAITING = "tasks: [{id: t, bash: sleep 60, outputs: []}]"


async def session_of(tw, dag_id="d"):
    tw.dag(dag_id, WAITING)
    tw.trigger(dag_id)
    await tw.run_for("1s")
    return tw.engine.task_session(HOME, tw.runner.pods[-1].launch.name)


async def upload(tw, session, pieces, key=None):
    async def work(_):
        name = (await session.files.begin())["upload"]
        for number, piece in enumerate(pieces):
            await session.files.put(name, number, piece, 0)
        sums = [hashlib.sha256(piece).hexdigest() for piece in pieces]
        digest = await session.files.end(name, sum(map(len, pieces)), sums, [])
        if key:
            await session.push(key, "{}", digest)
        return digest

    return await tw.do(work)


def random_pieces(count):
    return [os.urandom(RELAYED_PIECE) for _ in range(count)]


async def test_a_full_store_frees_what_is_unused_and_else_refuses_and_loses_nothing(tw):
    tw.settings["storage_limit"] = "4MiB"
    await tw.restart()
    session, kept = await session_of(tw), random_pieces(2)
    digest = await upload(tw, session, kept, "kept")
    with pytest.raises(NoRoom, match=r"limit of 4 MiB.*storage.url"):
        await upload(tw, session, random_pieces(3))
    await tw.run_for("2m")
    later = await session_of(tw)
    await upload(tw, later, random_pieces(2), "more")
    assert [await later.files.get(digest, number) for number in (0, 1)] == kept
    assert len(tw.rows("blob_piece")) == 4


async def test_a_task_reads_only_its_own_dags_blobs_and_a_script_nothing_else(tw):
    digest = await upload(tw, await session_of(tw), [b"mine"], "result")
    other = await session_of(tw, "other")
    with pytest.raises(Unreadable, match="another DAG"):
        await other.files.get(digest, 0)
    with pytest.raises(NotAllowed):
        await tw.do(lambda _: other.variable("v"))


async def test_retention_takes_a_finished_runs_blobs_and_never_an_open_runs(tw):
    tw.settings["storage_retention_days"] = 1
    await tw.restart()
    await upload(tw, await session_of(tw), [b"finished"], "result")
    tw.dag("open", "tasks: [{id: t, bash: sleep 60, outputs: []}, {id: u, dependsOn: t, wait: {duration: 5d}}]")
    tw.trigger("open")
    await tw.run_for("1s")
    await upload(tw, tw.engine.task_session(HOME, tw.runner.pods[-1].launch.name), [b"open"], "result")
    await tw.run_for("23h")
    assert len(tw.rows("blob")) == 2
    await tw.run_for("3h")
    assert [piece.data for piece in tw.rows("blob_piece")] == [b"open"]


async def test_finished_logs_move_to_the_bucket_and_leave_it_with_their_runs(tw, s3, monkeypatch):
    tw.settings["retention_days"] = 1
    await tw.restart()
    await tw.run("tasks: [{id: a, bash: echo from before}, {id: b, bash: echo still running; sleep 7200}]", "5m")
    for name, value in environment_for(s3, bucket := s3.create_bucket()).items():
        monkeypatch.setenv(name, value)
    await tw.restart()
    await tw.engine.storage.move_logs()
    assert sorted(bool(chunk.data) for chunk in tw.rows("log_chunk")) == [False, True]
    await tw.run_for("3h")
    await tw.engine.storage.move_logs()
    assert (len(s3.sizes(bucket)), [chunk.data for chunk in tw.rows("log_chunk")]) == (2, [b"", b""])
    assert [await tw.log("a"), await tw.log("b")] == ["from before\n", "still running\n"]
    assert tw.rows("log_space")[0].used == 2 * footprint(0)
    tw.trigger("d")
    await tw.run_for("2d")
    assert not s3.sizes(bucket)
