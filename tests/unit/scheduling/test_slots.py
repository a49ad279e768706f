import gc
import random
from collections import Counter

import pytest

from tradewind.scheduling.slot_gates import Gate, Limit, Request, Share
from tradewind.scheduling.slots import Slots


def allocator(**limits):
    slots = Slots(fair=lambda key: key == "all")
    for key, size in limits.items():
        slots.set_limit(key, size)
    return slots


def ask(slots, item, pool="pool", amount=1, priority=0):
    """An item's first letter is its group, and the key of that group's own limit."""
    slots.request(item, [(item[0], 1), (pool, amount), ("all", 1)], rank=(-priority,), group=item[0])


def drain(slots):
    return list(iter(slots.grant, None))


def one_by_one(slots):
    order = []
    while item := slots.grant():
        order.append(item)
        slots.release(item)
    return order


@pytest.mark.parametrize("overall", [None, 2, 32])
def test_priority_decides_who_gets_a_scarce_pool(overall):
    slots = allocator(pool=2, all=overall)
    for item, priority in ("b1", 1), ("a1", 5), ("a2", 9), ("a3", 7):
        ask(slots, item, priority=priority)
    assert drain(slots) == ["a2", "a3"]
    assert (slots.blocker("b1"), slots.used("pool"), slots.waiting("pool")) == ("pool", 2, 2)


@pytest.mark.parametrize("pool", [None, 128])
def test_groups_share_a_fair_key_whatever_their_priority(pool):
    slots = allocator(pool=pool, all=4)
    for n in range(4):
        ask(slots, f"a{n}", priority=9)
        ask(slots, f"b{n}")
    assert drain(slots) == ["a0", "b0", "a1", "b1"]
    slots.release("b0")
    assert drain(slots) == ["b2"]


@pytest.mark.parametrize("key", ["pool", "all"])
def test_equal_groups_take_turns_at_a_single_slot(key):
    slots = allocator(**{key: 1})
    for item in "a0", "a1", "a2", "b0", "b1", "c0":
        ask(slots, item)
    assert one_by_one(slots) == ["a0", "b0", "c0", "a1", "b1", "a2"]


def test_thousands_on_a_full_pool_delay_no_other_even_of_their_own_group():
    slots = allocator(pool=1, a=2, all=3)
    for n in range(5000):
        ask(slots, f"a{n}", priority=9)
    ask(slots, "a-free", pool="other")
    ask(slots, "b-free", pool="other")
    assert sorted(drain(slots)) == ["a-free", "a0", "b-free"]


@pytest.mark.parametrize("stream", ["a", "b"])
@pytest.mark.parametrize("priority", [0, 9])
def test_slots_are_saved_up_for_a_large_item(stream, priority):
    slots = allocator(pool=3, all=32)
    for n in range(3):
        ask(slots, f"{stream}{n}")
    running = drain(slots)
    ask(slots, "a-large", amount=3)
    for item in running:
        assert drain(slots) == []
        slots.release(item)
        assert slots.has_work == (item == running[-1])
        ask(slots, f"{item}-next", priority=priority)
        assert slots.blocker(f"{item}-next") == "pool"
    assert drain(slots) == ["a-large"]


def test_an_item_too_large_for_its_pool_blocks_nobody_and_runs_when_the_pool_grows():
    slots = allocator(pool=2)
    ask(slots, "a-large", amount=3, priority=9)
    ask(slots, "a-small")
    assert one_by_one(slots) == ["a-small"]
    assert slots.blocker("a-large") == "pool"
    slots.set_limit("pool", 3)
    assert drain(slots) == ["a-large"]


def test_a_large_item_that_its_own_group_holds_up_saves_up_nothing():
    slots = allocator(pool=2, a=1)
    slots.hold("a0", [("a", 1), ("pool", 1)], "a")
    ask(slots, "a-large", amount=2, priority=9)
    ask(slots, "b0")
    assert drain(slots) == ["b0"]


@pytest.mark.parametrize("needs", [[("pool", 0)], [("pool", 1), ("pool", 1)]])
def test_senseless_needs_are_refused(needs):
    with pytest.raises(ValueError, match="each key once"):
        allocator().request("a", needs, rank=(0,), group="a")


@pytest.mark.parametrize("groups", [1, 2000])
def test_two_limits_that_fill_in_turn_do_not_stir_those_waiting(groups, monkeypatch):
    slots = allocator(pool=1, all=1)
    for n in range(2000):
        slots.request(n, [(("dag", n % groups), 1), ("pool", 1), ("all", 1)], rank=(0,), group=n % groups)
    assert slots.has_work
    looks, offer = [], Gate.offer
    monkeypatch.setattr(Gate, "offer", lambda gate: looks.append(None) or offer(gate))
    for _ in range(100):
        slots.hold("other", [("all", 1)], "other")
        assert slots.grant() is None
        slots.release("other")
        item = slots.grant()
        assert item is not None
        assert slots.grant() is None
        slots.release(item)
    assert len(looks) < 100 * 20


class Model:
    """What must be true of the allocator, worked out by looking at everything."""

    def __init__(self):
        self.sizes, self.waiting, self.held = {}, {}, {}

    def used(self, key, group=None):
        return sum(needs.get(key, 0) for needs, _, owner in self.held.values() if group in (None, owner))

    def room(self, key):
        return float("inf") if self.sizes.get(key) is None else self.sizes[key] - self.used(key)

    def fits(self, item):
        return all(amount <= self.room(key) for key, amount in self.waiting[item][0].items())

    def saving_up(self, key):
        """Whether an item lacks only slots of this key, of which it needs several that the key could give."""
        for needs, _, _ in self.waiting.values():
            short = [each for each, amount in needs.items() if amount > self.room(each)]
            if 1 < needs.get(key, 0) <= (self.sizes.get(key) or float("inf")) and set(short) <= {key, "all"}:
                return True
        return False

    def check_order(self, item):
        needs, rank, group = self.waiting[item]
        pool = list(needs)[-2]
        rivals = [self.waiting[other] for other in self.waiting if self.fits(other)]
        for other_needs, other_rank, other in rivals:
            if pool in other_needs and other == group:
                assert rank <= other_rank
            elif pool in other_needs and self.room(pool) <= self.room("all") and self.sizes.get(pool):
                assert (rank[0], self.used(pool, group)) <= (other_rank[0], self.used(pool, other))
        if all(self.room(list(each)[-2]) > self.room("all") for each, _, _ in rivals):
            assert (self.used("all", group), rank) <= min(
                (self.used("all", other), other_rank if other == group else rank) for _, other_rank, other in rivals
            )


def census():
    gc.collect()
    return Counter(type(each) for each in gc.get_objects() if type(each) in (Gate, Limit, Request, Share))


@pytest.mark.parametrize("amounts", [[1], [1, 1, 2, 3, 5]])
def test_random_operations_keep_every_invariant_and_leave_nothing_behind(amounts):
    keys = ["task-a", "task-b", "task-c", "a", "b", "c", "pool1", "pool2", "all"]
    slots, model, granted = allocator(), Model(), 0
    before = census()
    for seed in range(40):
        rng = random.Random(seed)
        for step in range(300):
            action, item = rng.random(), rng.randrange(25)
            if action < 0.12:
                key = rng.choice(keys)
                model.sizes[key] = rng.choice([None, 0, 1, 2, 3, 4, 6, 20])
                slots.set_limit(key, model.sizes[key])
            elif action < 0.75:
                model.waiting.pop(item, None)
                model.held.pop(item, None)
                group, rank = rng.choice("abc"), (rng.randrange(3), step)
                needs = {f"task-{group}": 1} if rng.random() < 0.3 else {}
                needs |= {group: 1, rng.choice(["pool1", "pool2"]): rng.choice(amounts), "all": 1}
                if action < 0.14:
                    model.held[item] = needs, rank, group
                    slots.hold(item, list(needs.items()), group)
                elif action < 0.45:
                    model.waiting[item] = needs, rank, group
                    slots.request(item, list(needs.items()), rank=rank, group=group)
                else:
                    slots.release(item)
            elif (item := slots.grant()) is not None:
                assert model.fits(item), seed
                if amounts == [1]:
                    model.check_order(item)
                model.held[item] = model.waiting.pop(item)
                granted += 1
            else:
                for item, (needs, _, _) in model.waiting.items():
                    key = slots.blocker(item)
                    assert key in needs, seed
                    assert needs[key] > model.room(key) or model.saving_up(key), seed
            key = rng.choice(keys)
            waiting = sum(key in needs for needs, _, _ in model.waiting.values())
            assert (slots.used(key), slots.waiting(key)) == (model.used(key), waiting), seed
            assert slots.limit(key) == model.sizes.get(key)
        for item in [*model.waiting, *model.held]:
            slots.release(item)
        for key in keys:
            slots.set_limit(key, None)
        model = Model()
        assert not slots.has_work
    assert granted > 500
    assert census() == before
