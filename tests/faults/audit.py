"""Counts doubles and losses. Only a fault that was aimed at a Pod excuses anything that happened to it."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from tests.faults.load import MAILING_TASKS, PARTS, SECRET


class Finding(NamedTuple):
    kind: str  # double, loss or leftover
    text: str


def audit(evidence):
    histories = _histories(evidence)
    checks = (_repeats, _outcomes, _inputs, _consumptions, _mails, _logs)
    findings = [finding for check in checks for finding in check(evidence, histories)]
    return findings + [Finding("leftover", text) for text in evidence.leftovers]


def totals(evidence):
    histories = _histories(evidence)
    cut_short = [each for each in evidence.executions if each.pod in evidence.disrupted and not each.ended]
    return {
        "tasks": len(histories),
        "executions": len(evidence.executions),
        "executions cut short by a fault": len(cut_short),
        "attempts committed and never handed over": evidence.undelivered,
        "runs": len({(each.dag, each.run) for each in evidence.executions}),
        "scheduled and backfilled intervals": sum(dag in ("ticks", "days") for dag, *_ in histories),
        "dataset events consumed": len(_consumed(histories)),
        "mails": len(set(evidence.mails)),
        "mails sent again with the same Message-ID": len(evidence.mails) - len(set(evidence.mails)),
    }


def _histories(evidence):
    """Each task's executions, in order. Runs for one interval share an entry, whatever their ids."""
    histories = defaultdict(list)
    for each in evidence.executions:
        run = each.logical_date if each.dag in ("ticks", "days") else each.run
        histories[each.dag, run, each.task, each.index].append(each)
    return dict(histories)


def _repeats(evidence, histories):
    for pod, count in Counter(each.pod for each in evidence.executions).items():
        if count > 1:
            yield Finding("double", f"the attempt {pod} started {count} times")
    for task, history in histories.items():
        for earlier, later in pairwise(history):
            disrupted = earlier.pod in evidence.disrupted and earlier.task != "once"
            retried = earlier.task == "flaky" and (earlier.try_number, later.try_number) == (1, 2)
            if earlier.run != later.run:
                yield Finding("double", f"{task} has two runs, {earlier.run} and {later.run}")
            elif not (retried or (disrupted and later.try_number == earlier.try_number)):
                yield Finding("double", f"{task} ran in {earlier.pod} and again in {later.pod}")
            elif earlier.ended and earlier.ended > later.began:
                yield Finding("double", f"{task} ran in {earlier.pod} and {later.pod} at once")
    owed = set(evidence.owed)
    for task in histories:
        if task not in owed and task[0] != "consumer":
            yield Finding("double", f"{task} ran, and nothing asked for it")


def _outcomes(evidence, histories):
    rows = {(row["dag_id"], row["run_id"], row["task_id"], int(row["map_index"])): row for row in evidence.stored}
    for task in evidence.owed:
        reason = rows.get(task, {}).get("reason", "")
        may_have_run = task[2] == "once" and any(worker in reason for worker in evidence.killed_workers)
        if task not in histories and not may_have_run:
            yield Finding("loss", f"{task} never ran: {reason}")
    for task, history in histories.items():
        last = history[-1]
        row = rows.get((last.dag, last.run, last.task, last.index), defaultdict(str))
        if last.task == "once" and last.pod in evidence.disrupted and "it had started" in row["reason"]:
            continue
        true = {"state": "success", "try_number": "2" if last.task == "flaky" else "1"}
        true |= (
            {"state": "failed", "reason": "exited with code 3"} if last.task == "fails" else {"result": f'"{last.id}"'}
        )
        if not last.ended:
            yield Finding("loss", f"{task} was left unfinished in {last.pod}: {row['state']} {row['reason']}")
        elif any(row[field] != value for field, value in true.items()):
            yield Finding("loss", f"{task} ended in {last.pod} with {true}, and the store has {dict(row)}")


def _inputs(evidence, histories):
    def result(run, task, index=-1):
        history = histories.get(("requested", run, task, index))
        return history[-1].id if history else "nothing"

    for each in evidence.executions:
        match each.task:
            case "extract":
                true = SECRET
            case "part":
                true = result(each.run, "extract")
            case "gather":
                true = " ".join(result(each.run, "part", index) for index in range(PARTS))
            case _:
                continue
        if each.given != true:
            yield Finding("loss", f"{each.pod} was given {each.given!r} and not {true!r}")


def _consumed(histories):
    """The runs whose events the consumer's runs were given."""
    return [run for (dag, *_), history in histories.items() if dag == "consumer" for run in history[-1].given.split()]


def _consumptions(evidence, histories):
    emitted = Counter({history[-1].run for (_, _, task, _), history in histories.items() if task in ("gather", "tick")})
    consumed = Counter(_consumed(histories))
    yield from (Finding("double", f"the event of {run} was consumed once too often") for run in consumed - emitted)
    yield from (Finding("loss", f"the event of {run} was never consumed") for run in emitted - consumed)


def _mails(evidence, histories):
    owed = Counter(f"{run}.{task}@example.com" for _, run, task, _ in evidence.owed if task in MAILING_TASKS)
    sent = Counter(address for address, _ in set(evidence.mails))
    yield from (Finding("double", f"{address} got a mail too many") for address in sent - owed)
    yield from (Finding("loss", f"{address} got no mail") for address in owed - sent)


def _logs(evidence, histories):
    for each in evidence.executions:
        log = evidence.logs.get(each.pod)
        if each.pod not in evidence.disrupted and log != f"began {each.id}\n{each.id}\n":
            yield Finding("loss", f"the log of {each.pod} is {log!r}")
