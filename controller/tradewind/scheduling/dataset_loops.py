"""DAGs that would trigger each other for ever, through datasets or `triggerDag`."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from tradewind.scheduling.dataset_condition import Condition
from tradewind.scheduling.graph import find_cycles

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Flow(Generic[K]):
    """What starts one DAG."""

    condition: Condition | None
    sources: Mapping[str, Collection[K]]  # for each key, the DAGs that emit it on every successful run
    triggered_by: Collection[K] = ()  # the DAGs that trigger it on every successful run


def find_loops(flows: Mapping[K, Flow[K]]) -> list[tuple[K, ...]]:
    """One path, such as `(a, b, a)`, for each knot of DAGs that needs no outside event to keep running."""
    dags = list(flows)
    circuit = _Circuit(flows)
    circuit.switch_off_starved()
    return [tuple(dags[gate] for gate in cycle if gate < len(dags)) for cycle in find_cycles(circuit.outputs)]


class _Circuit(Generic[K]):
    """A gate for each DAG (these come first), and for each key and each operator in its condition."""

    def __init__(self, flows: Mapping[K, Flow[K]]) -> None:
        self._gates = {dag: gate for gate, dag in enumerate(flows)}
        self.outputs: list[list[int]] = [[] for _ in flows]
        self._losses_to_stop = [0] * len(flows)  # how many more inputs must stop for the gate to stop
        for gate, flow in enumerate(flows.values()):
            inputs = self._gates_of(flow.triggered_by) + ([self._add(flow.condition, flow)] if flow.condition else [])
            self._losses_to_stop[gate] = len(inputs)
            for source in inputs:
                self.outputs[source].append(gate)

    def switch_off_starved(self) -> None:
        """Start with everything running, and cut off each gate that cannot keep going."""
        stopped = [gate for gate, losses in enumerate(self._losses_to_stop) if not losses]
        while stopped:
            gate = stopped.pop()
            for output in self.outputs[gate]:
                self._losses_to_stop[output] -= 1
                if not self._losses_to_stop[output]:
                    stopped.append(output)
            self.outputs[gate] = []

    def _gates_of(self, dags: Collection[K]) -> list[int]:
        return [self._gates[dag] for dag in dags if dag in self._gates]

    def _add(self, term: str | Condition, flow: Flow[K]) -> int:
        if isinstance(term, str):
            inputs = self._gates_of(flow.sources.get(term, ()))
        else:
            inputs = [self._add(inner, flow) for inner in term.terms]  # no deeper than a condition may nest
        gate = len(self.outputs)
        self.outputs.append([])
        self._losses_to_stop.append(1 if isinstance(term, Condition) and term.needs == "all" else len(inputs))
        for source in inputs:
            self.outputs[source].append(gate)
        return gate
