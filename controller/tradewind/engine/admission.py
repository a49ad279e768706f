"""Stands between a source and the engine: binds each DAG to its operators, and holds it to its namespace's policies.

The work is pure but may be slow, so it is not done in the engine's loop. One thread at a time may use an `Admission`.
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from tradewind.definition import no_effect
from tradewind.definition.binding import bind_dag
from tradewind.definition.bodies.call import Reference
from tradewind.definition.breaches import Breach, breaches_of
from tradewind.definition.model import Dag, Operator
from tradewind.definition.policies import Policies
from tradewind.definition.problems import Invalid, Problem
from tradewind.definition.unknown_fields import did_you_mean
from tradewind.engine.resource import Key, Resource
from tradewind.resources.kinds import POLICY_KINDS, RULE_KINDS
from tradewind.scheduling.errors import RuleError

log = logging.getLogger(__name__)

Change = Resource | Key  # a key alone is a deletion


class Admission:
    def __init__(self) -> None:
        self.policies = Policies()
        self.stale: dict[Key, None] = {}
        self._operators: dict[Key, Operator | None] = {}  # None: invalid
        # Each DAG that compiles, by namespace: what the engine was told, and a version that can be bound again.
        self._dags: dict[str, dict[Key, tuple[Resource, Dag]]] = {}
        self._callers: dict[str, dict[Key, None]] = {}  # by an operator's name, whether or not it exists

    def admit(self, changes: Sequence[Change], at_most: int | None = None) -> list[Change]:
        """What the engine should hear: the changes to rules, the DAGs that those alter, and then the other changes.

        Beyond `at_most`, the DAGs that have to be judged again stay in `stale`, for the next calls.
        """
        rules = [change for change in changes if _key(change).kind in RULE_KINDS]
        others = [change for change in changes if _key(change).kind not in RULE_KINDS]
        if rules:
            self._take_rules(rules)
        for change in others:
            self.stale.pop(_key(change), None)
        altered = [resource for key in list(islice(self.stale, at_most)) if (resource := self._admit_again(key))]
        return [*rules, *altered, *(self._take_dag(each) if _key(each).kind == "DAG" else each for each in others)]

    def admit_all(self, resources: Iterable[Resource]) -> list[Resource]:
        return [each for each in self.admit(list(resources)) if isinstance(each, Resource)]

    def _take_rules(self, changes: Iterable[Change]) -> None:
        before = {namespace: self.policies.of(namespace) for namespace in self._dags}
        for change in changes:
            kind, namespace, name = key = _key(change)
            if kind in POLICY_KINDS:
                if isinstance(change, Resource):
                    self.policies.put(kind, name, change.value)
                else:
                    self.policies.remove(kind, name)
                continue
            if isinstance(change, Resource):
                self._operators[key] = change.value
            else:
                self._operators.pop(key, None)
            self.stale |= {each: None for each in self._callers.get(name, ()) if namespace in ("", each.namespace)}
        for namespace, policies in before.items():
            if self.policies.of(namespace) != policies:
                self.stale |= dict.fromkeys(self._dags[namespace])

    def _take_dag(self, change: Change) -> Change:
        key = _key(change)
        if known := self._dags.get(key.namespace, {}).pop(key, None):
            for name in {reference.name for reference in known[1].calls}:
                del self._callers[name][key]
                if not self._callers[name]:
                    del self._callers[name]
        if not isinstance(change, Resource) or change.value is None:
            return change
        for reference in change.value.calls:
            self._callers.setdefault(reference.name, {})[key] = None
        return self._judge(change, change.value)

    def _admit_again(self, key: Key) -> Resource | None:
        del self.stale[key]
        before, dag = self._dags[key.namespace][key]
        after = self._judge(before, dag)
        return after if after != before else None

    def _judge(self, resource: Resource, dag: Dag) -> Resource:
        namespace = resource.key.namespace
        policies = self.policies.of(namespace)
        problems: tuple[Problem, ...] = ()
        breaches: tuple[Breach, ...] = ()
        try:
            defaults = [policy.defaults for policy in policies if policy.defaults]
            dag = bind_dag(dag, partial(self._find, namespace), defaults)
            breaches = tuple(breaches_of(policies, dag)) if policies else ()
            if refusals := [*(breach for breach in breaches if breach.enforced), *no_effect.in_dag(dag)]:
                raise Invalid(refusals)
        except Invalid as invalid:
            problems = invalid.problems
        except Exception as error:
            log.exception("cannot admit the %s %s/%s", *resource.key)
            problems = (Problem(("spec",), f"cannot be checked ({type(error).__name__})", "see the controller's log"),)
        value = None if problems else dag
        if (value, problems, breaches) != (resource.value, resource.problems, resource.breaches):
            resource = replace(resource, value=value, problems=problems, breaches=breaches)
        self._dags.setdefault(namespace, {})[resource.key] = resource, dag
        return resource

    def _find(self, namespace: str, wanted: Reference) -> Operator:
        """The cluster's comes first, even if it is invalid, so that a namespace cannot put its own in that place."""
        places = [("ClusterTaskOperator", ""), ("TaskOperator", namespace)]
        places = [place for place in places if wanted.kind in (None, place[0])]
        for place in places:
            if (key := Key(*place, wanted.name)) in self._operators:
                if operator := self._operators[key]:
                    return operator
                raise RuleError(f"the {key.kind} {key.name} is invalid", "mend it; its own errors say how")
        known = [key.name for key in self._operators if key[:2] in places]
        kinds = " or ".join(kind for kind, _ in places)
        raise RuleError(f"there is no {kinds} {wanted.name}", did_you_mean(wanted.name, known) or "add its resource")


def _key(change: Change) -> Key:
    return change.key if isinstance(change, Resource) else change
