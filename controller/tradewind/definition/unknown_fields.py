"""What the author of an unknown field probably meant."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from tradewind.resources.action import Action, Notification
from tradewind.resources.dag import DAGSpec
from tradewind.resources.fields import Model
from tradewind.resources.metadata import Resource
from tradewind.resources.pod import Pod, PodMetadata
from tradewind.resources.task import DAG_FIELD_FIX, DefaultArgs, TaskSpec
from tradewind.resources.wait import Sensor, WaitSettings

# Airflow's and Kubernetes' names that differ from ours by more than their case.
_SYNONYMS = {
    "bashcommand": "bash",
    "command": "bash",
    "concurrency": "maxActiveTasks",
    "conntype": "type",
    "dependencies": "dependsOn",
    "externaldagid": "dagId",
    "externaltaskid": "taskId",
    "executiondate": "logicalDate",
    "htmlcontent": "body",
    "ispauseduponcreation": "pausedUponCreation",
    "name": "id",
    "needs": "dependsOn",
    "onexecutecallback": "onExecute",
    "onfailurecallback": "onFailure",
    "onretrycallback": "onRetry",
    "onsuccesscallback": "onSuccess",
    "scheduleinterval": "schedule",
    "script": "bash",
    "slamisscallback": "onSlaMiss",
    "taskconcurrency": "maxActiveTisPerDag",
    "taskgroup": "group",
    "taskid": "id",
    "timeout": "executionTimeout",
    "triggerdagid": "dagId",
    "upstream": "dependsOn",
    "userdefinedmacros": "macros",
    "waitforcompletion": "wait",
}


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    by_plain = {_plain(choice): choice for choice in choices}
    close = get_close_matches(_plain(word[:64]), by_plain, n=1, cutoff=0.7)
    return f"did you mean {by_plain[close[0]]}?" if close else ""


def explain_unknown(model: type[Model], name: str, beside: Collection[str]) -> tuple[str, str]:
    """The message and the fix for a field that `model` does not have, written `beside` others."""
    if model in (TaskSpec, DefaultArgs):
        for holder, settings in (("wait", WaitSettings), ("sensor", Sensor)):
            if holder in beside and _named(name, _aliases(settings)):
                return "is not allowed here", f"move it under `{holder}`"
    own = _aliases(model)
    if meant := _named(name, own):
        return "unknown field", f"did you mean {meant}?"
    if misplaced := _named(name, model.misplaced):
        return "is not allowed here", model.misplaced[misplaced][1]
    return _belongs_elsewhere(model, name) or (
        "unknown field",
        did_you_mean(name, own) or (f"remove it, or use one of {', '.join(own)}" if 0 < len(own) < 12 else "remove it"),
    )


def _belongs_elsewhere(model: type[Model], name: str) -> tuple[str, str] | None:
    on_task = _named(name, _aliases(TaskSpec))
    on_dag = _named(name, _aliases(DAGSpec))
    if model in (TaskSpec, Action) and name == "with":
        return "is not allowed here", "indent it under `operator`"
    if model in (TaskSpec, DefaultArgs) and on_dag:
        return "is a field of the DAG, not a task setting", DAG_FIELD_FIX
    if model is DefaultArgs and on_task:
        return "cannot have a default", "set it on each task"
    if model is DAGSpec and _named(name, _aliases(DefaultArgs)):
        return "is a task setting", "move it under defaultArgs, or to a task"
    if model is Action and on_task:
        return "cannot be set on an action", "remove it"
    if model is Notification and on_task:
        return "a Dataset's action cannot run a task", "use email or webhook"
    if model is Resource and on_dag:
        return "unknown field", "indent it under spec"
    if model in (Pod, PodMetadata) and name in ("name", "namespace", "finalizers", "ownerReferences", "restartPolicy"):
        return "is set by Tradewind", "remove it"
    if model is Pod and not did_you_mean(name, _aliases(Pod)):
        return "unknown field", "put other fields of a PodSpec under pod.spec"
    return None


def _aliases(model: type[Model]) -> list[str]:
    return [str(field.alias) for field in model.model_fields.values()]


def _named(word: str, names: Iterable[str]) -> str | None:
    """The name that `word` is another spelling of."""
    plain = _plain(word)
    return next((name for name in names if _plain(name) == plain or name == _SYNONYMS.get(plain)), None)


def _plain(word: str) -> str:
    return word.replace("_", "").replace("-", "").lower()
