import pytest

from tests.simulation.workers.leader import Leader
from tests.simulation.workers.story import play
from tradewind.engine.workers.link import Link
from tradewind.supervisor.attempt import Attempt


@pytest.mark.parametrize("seed", range(20))
def test_workers_double_and_lose_nothing(seed):
    assert play(seed)["tasks"] == 200


async def place_without_waiting(self, name, worker):
    self.change(name, worker=worker)


def forget_at_once(self, attempt, ended, end=Link._end):
    self.send("forget", name=attempt.name)
    end(self, attempt, ended)


def resume_from_the_start(self, offset, resume=Attempt.resume):
    resume(self, 0)


@pytest.mark.parametrize(
    ("owner", "name", "bug"),
    [
        (Leader, "place", place_without_waiting),
        (Link, "_end", forget_at_once),
        (Attempt, "resume", resume_from_the_start),
    ],
)
def test_a_planted_bug_is_found(monkeypatch, owner, name, bug):
    monkeypatch.setattr(owner, name, bug)
    with pytest.raises(AssertionError, match="seed"):
        list(map(play, range(20)))
