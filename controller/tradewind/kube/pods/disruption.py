"""Tells whether a task was cut short from outside, or had finished by itself first."""

from datetime import datetime, timedelta

from tradewind.kube.client import Json
from tradewind.kube.pods import status, wrapper
from tradewind.kube.pods.manifest import main_container

_KILLED = 137
_KUBELET_LAG = timedelta(seconds=5)  # from the last container's exit to the kubelet's own, final deletion

_CAUSES = {
    "EvictionByEvictionAPI": "its Pod was evicted",
    "PreemptionByScheduler": "its Pod was preempted",
    "DeletionByTaintManager": "its Pod was evicted from a tainted or unreachable node",
    "DeletionByPodGC": "its node is gone",
    "Evicted": "its Pod was evicted",
    "Preempting": "its Pod was preempted",
    "Terminated": "its node shut down",
    "NodeShutdown": "its node shut down",
    "DeadlineExceeded": "its Pod passed activeDeadlineSeconds",
}


def is_wrapped(pod: Json) -> bool:
    command = main_container(pod).get("command", [])
    return bool(command[:2] == [wrapper.SHELL, "-c"] and command[3:] == [wrapper.PROGRAM_NAME])


def disruption_cause(pod: Json) -> str | None:
    """What is stopping the Pod from outside, if anything is."""
    if status.is_finished(pod) and (reason := pod["status"].get("reason")):
        return _explain(_CAUSES.get(reason, f"its node stopped the Pod ({reason})"), pod["status"])
    # Until the Pod is deleted or has failed, this condition is only an intention.
    target = status.condition(pod, "DisruptionTarget", "True")
    if target and (status.is_deleted(pod) or pod["status"].get("phase") == "Failed"):
        return _explain(_CAUSES.get(target.get("reason", ""), "its Pod was disrupted"), target)
    return "its Pod was deleted" if status.is_deleted(pod) else None


def finished_first(pod: Json, terminated: Json) -> bool:
    """Whether the task of a disrupted Pod had exited before it was told to stop. In doubt, it had not."""
    if is_wrapped(pod):
        if wrapper.was_signalled(terminated.get("message", "")):
            return False
        if terminated["exitCode"] != _KILLED:  # only then can the wrapper have had no time to leave its mark
            return True
    if pod["status"].get("reason") or not status.is_deleted(pod):
        return False  # the kubelet stopped it, and records no time for that
    return _exited_before_deletion(pod, datetime.fromisoformat(terminated["finishedAt"]))


def _exited_before_deletion(pod: Json, exited_at: datetime) -> bool:
    metadata = pod["metadata"]
    deadline = datetime.fromisoformat(metadata["deletionTimestamp"])
    if grace := metadata.get("deletionGracePeriodSeconds"):
        return exited_at < deadline - timedelta(seconds=grace)
    # No grace: the Pod was finished when it was deleted, or else the kubelet has stopped it and then deleted it again,
    # which overwrites the time. Deleting raises the generation, so that tells which, from Kubernetes 1.34 on.
    observed = pod["status"].get("observedGeneration")
    if observed and observed < metadata["generation"]:
        return True
    if target := status.condition(pod, "DisruptionTarget", "True"):
        return exited_at < datetime.fromisoformat(target["lastTransitionTime"])
    if status.container_count(pod) > 1:
        return exited_at < deadline - timedelta(seconds=status.grace_seconds(pod)) - _KUBELET_LAG
    return not observed and exited_at < deadline - _KUBELET_LAG


def _explain(cause: str, source: Json) -> str:
    return f"{cause}: {source['message'].strip()}" if source.get("message") else cause
