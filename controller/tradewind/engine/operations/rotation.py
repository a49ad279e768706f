"""Encrypts all that the store holds of a namespace again, under the first key, so that the others can be given up."""

import logging
from dataclasses import dataclass, replace
from functools import partial

from tradewind.engine import stored_values
from tradewind.engine.refusals import Conflict, Refused
from tradewind.engine.session import Session
from tradewind.engine.state.world import World
from tradewind.store import values
from tradewind.templating.inputs import Unreadable
from tradewind.vault.entries import ciphertexts
from tradewind.vault.keyring import NO_KEY

log = logging.getLogger(__name__)

_AT_A_TIME = 100
_KINDS = ("Variable", "Connection")


@dataclass(frozen=True, slots=True)
class Rotation:
    reencrypted: int
    resources_on_old_keys: list[str]  # which only an edit in Git can move


async def rotate_fernet_key(session: Session) -> Rotation:
    """Safe to interrupt and to repeat: what is on the first key already is left alone."""
    namespace, count = session.namespace, 0
    keys = await session.change("rotate fernet key", None, {}, partial(_stored_keys, namespace=namespace))
    for start in range(0, len(keys), _AT_A_TIME):
        count += await session.apply(
            partial(_rotate_values, namespace=namespace, keys=keys[start : start + _AT_A_TIME])
        )
    count += await session.apply(partial(_rotate_attempts, namespace=namespace))
    count += await session.apply(partial(_rotate_deferrals, namespace=namespace))
    page: list[values.EncryptedResult] = []

    async def rotate_next_results(world: World) -> int:
        await world.flush()
        page[:] = await values.encrypted_results(world.database, page[-1] if page else None, _AT_A_TIME)
        return await _rotate_results(world, [result for result in page if result.namespace == namespace])

    count += await session.apply(rotate_next_results)
    while len(page) == _AT_A_TIME:
        count += await session.apply(rotate_next_results)
    async with session.reading() as world:
        renew = partial(_renewed, world, namespace, subject="a large result, a blob or a state")
        count += await values.renew_unchanging(session.database, namespace, renew)
        return Rotation(count, _resources_on_old_keys(world, namespace))


def _stored_keys(world: World, namespace: str) -> list[tuple[str, str]]:
    if not world.keyring.fingerprints:
        raise Refused(NO_KEY)
    for (place, dag_id), reason in world.stalled.items():
        if place == namespace:  # its open runs are not in memory
            raise Conflict(f"nothing was changed, as the DAG {dag_id} is stalled: {reason}")
    stored = [(kind, each.health) for kind in _KINDS for each in world.vault.describe_stored(kind, namespace)]
    for kind, health in stored:
        if health.problem:
            raise Conflict(f"nothing was changed, as the {kind} {health.key} cannot be read: {health.problem}")
    return [(kind, health.key) for kind, health in stored]


def _rotate_values(world: World, namespace: str, keys: list[tuple[str, str]]) -> int:
    count = 0
    for kind, key in keys:
        if spec := world.vault.stored_spec(kind, namespace, key):
            tokens = {name: _renewed(world, namespace, token, key) for name, token in ciphertexts(spec).items()}
            if renewed := {name: token for name, token in tokens.items() if token}:
                stored_values.put(world, kind, namespace, key, spec.model_copy(update=renewed))
                count += 1
    return count


def _rotate_attempts(world: World, namespace: str) -> int:
    """An attempt keeps its secrets only while it is in memory."""
    count = 0
    for attempt in world.attempts.values():
        record = attempt.record
        if not record.secrets or attempt.task.run.record.namespace != namespace:
            continue
        if token := _renewed(world, namespace, record.secrets, f"the secrets of {record.name}"):
            record.secrets = token
            world.changes.save(record)
            count += 1
    return count


def _rotate_deferrals(world: World, namespace: str) -> int:
    count = 0
    for task in (task for run in world.runs_in(namespace) for task in run.tasks.values()):
        deferral = task.record.deferral
        if deferral and (token := _renewed(world, namespace, deferral.sealed, f"the deferral of {task.label}")):
            task.record.deferral = replace(deferral, sealed=token)
            world.changes.save(task.record)
            count += 1
    return count


async def _rotate_results(world: World, results: list[values.EncryptedResult]) -> int:
    renewed = []
    for result in results:
        subject = f"the result of {result.task_id} in the run {result.run_id} of {result.dag_id}"
        if token := _renewed(world, result.namespace, result.token, subject):
            renewed.append(result._replace(token=token))
            dag = world.dags.get((result.namespace, result.dag_id))
            if dag and (run := dag.runs.get(result.run_id)) and (task := run.find(result.task_id, result.map_index)):
                task.record.result = token
    if renewed:
        await values.replace_results(world.database, renewed)
    return len(renewed)


def _renewed(world: World, namespace: str, token: str, subject: str) -> str | None:
    if world.keyring.is_on_first_key(token):
        return None
    try:
        return world.keyring.encrypt(namespace, world.keyring.decrypt(namespace, token))
    except Unreadable:
        log.warning("cannot encrypt %s again, as no key in TRADEWIND_FERNET_KEY reads it", subject)
        return None


def _resources_on_old_keys(world: World, namespace: str) -> list[str]:
    return sorted(
        f"{kind}/{name}"
        for kind in _KINDS
        for name, spec in world.vault.resource_specs(kind, namespace).items()
        if not all(map(world.keyring.is_on_first_key, ciphertexts(spec).values()))
    )
