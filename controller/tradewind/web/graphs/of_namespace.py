"""How a namespace's DAGs and datasets hang together, as pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from tradewind.api.outline import Outline
from tradewind.api.schemas.dags import Dependency
from tradewind.web.graphs.picture import Box, Picture, nearest

MOST_BOXES = 120

Node = tuple[str, str]  # `dag` and an id, or `dataset` and a URI


class Network:
    def __init__(self, arrows: Iterable[tuple[Node, Node, str]]) -> None:
        self.after: dict[Node, dict[Node, str]] = defaultdict(dict)
        self.before: dict[Node, list[Node]] = defaultdict(list)
        for tail, head, kind in arrows:
            self.after[tail][head] = kind
            self.before[head].append(tail)
        self.nodes = sorted({*self.after, *self.before})

    def around(self, focus: Node | None) -> list[Node]:
        """With nothing in focus, all of it, or none if that is too much."""
        if focus is None:
            return self.nodes if len(self.nodes) <= MOST_BOXES else []
        steps = (lambda node: self.before.get(node, ()), lambda node: self.after.get(node, ()))
        return sorted(nearest(focus, steps, MOST_BOXES))

    def picture(self, nodes: list[Node], box: Callable[[Node], Box], kind: Callable[[Node, Node], str]) -> Picture:
        place = {node: number for number, node in enumerate(nodes)}
        arrows = {
            (place[tail], place[head]): kind(tail, head) or own
            for tail in nodes
            for head, own in self.after.get(tail, {}).items()
            if head in place
        }
        return Picture([box(node) for node in nodes], arrows=arrows, left_out=max(0, len(self.nodes) - len(nodes)))


@dataclass(frozen=True)
class Wiring:
    """Slow to work out for thousands of DAGs, and good until a resource changes."""

    revision: int
    outline: Outline

    @cached_property
    def uris(self) -> dict[str, list[str]]:
        return dict(sorted(self.outline.uris().items()))

    @cached_property
    def datasets(self) -> Network:
        arrows = []
        for dag in self.outline.dags.values():
            for link in self.outline.dataset_links(dag):
                ends = ("dag", link.dag_id), ("dataset", link.uri)
                arrows.append((*(ends if link.role == "producer" else ends[::-1]), ""))
        return Network(arrows)

    @cached_property
    def dependencies(self) -> list[Dependency]:
        dags = self.outline.dags
        return [each for dag_id in sorted(dags) for each in self.outline.dependencies(dags[dag_id])]

    @cached_property
    def dags(self) -> Network:
        return Network(
            (("dag", each.upstream_dag_id), ("dag", each.downstream_dag_id), each.kind) for each in self.dependencies
        )
