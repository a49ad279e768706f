"""kopf is started again if it has not found every kind."""

import asyncio
from dataclasses import replace

import kopf
import pytest
from kopf._cogs.structs.references import Insights

from tradewind.kube.kopf_watch import _insist_on_every_kind
from tradewind.resources.kinds import GROUP, KINDS, VERSION


def found(kinds):
    insights = Insights()
    insights.watched_resources.update(
        replace(kopf.Resource(GROUP, VERSION, KINDS[kind].plural), kind=kind) for kind in kinds
    )
    insights.ready_resources.set()
    return insights


async def test_a_kind_that_discovery_lacks_ends_the_watches():
    with pytest.raises(LookupError, match="does not list DAG yet"):
        await _insist_on_every_kind(found(KINDS.keys() - {"DAG"}))


async def test_with_every_kind_found_the_watches_go_on():
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(_insist_on_every_kind(found(KINDS)), 0.05)
