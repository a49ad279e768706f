"""Translates a Pod into what the engine is told."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from tradewind.engine.runner import OUTPUT_LIMIT, Ended, Ending, Output, Started, Waiting
from tradewind.kube.client import Json
from tradewind.kube.pods import collector, status, wrapper
from tradewind.kube.pods.disruption import disruption_cause, finished_first, is_wrapped
from tradewind.kube.pods.manifest import NO_OUTPUT_PATH, main_container, output_path

_POD_MESSAGE_LIMIT = 12 * 1024  # the kubelet shares this equally among a Pod's containers
_HOPELESS_WAITS = ("InvalidImageName", "ErrImageNeverPull")
_LOST_CONTAINER = ("ContainerStatusUnknown", "Unknown")
_BAD_COMMAND = re.compile(r"exec: .*|executable file .* not found.*", re.DOTALL)  # from runc, from crun


def report_for(pod: Json, secrets: Sequence[str], now: datetime) -> Waiting | Started | Ended | None:
    """None while the Pod is on its way with nothing to tell."""
    name = pod["metadata"]["name"]
    if terminated := status.main_state(pod, "terminated"):
        return _terminated(pod, terminated, secrets, now)
    if status.is_finished(pod) or (status.is_deleted(pod) and not pod["spec"].get("nodeName")):
        return _ended_without_exit(pod, now)
    if started_at := _started_at(pod, now):
        return Started(name, started_at)
    for container in (*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())):
        waiting = container["state"].get("waiting", {})
        if (reason := waiting.get("reason")) and reason not in status.NORMAL_WAITS:
            message = f"container {container['name']} cannot start ({reason}): {waiting.get('message', '')}"
            return (
                Ended(name, now, Ending.REFUSED, message=message)
                if reason in _HOPELESS_WAITS
                else Waiting(name, message)
            )
    if unscheduled := status.condition(pod, "PodScheduled", "False"):
        return Waiting(name, f"its Pod cannot be scheduled: {unscheduled.get('message') or unscheduled.get('reason')}")
    return None


def _terminated(pod: Json, terminated: Json, secrets: Sequence[str], now: datetime) -> Started | Ended:
    name, reason, code = pod["metadata"]["name"], terminated.get("reason"), terminated["exitCode"]
    started_at, cause = _started_at(pod, now), disruption_cause(pod)
    if reason in _LOST_CONTAINER or not terminated.get("finishedAt"):
        return _ended_without_exit(pod, now)
    at = _refine(datetime.fromisoformat(terminated["finishedAt"]), now)
    if started_at is None and not cause:
        detail = terminated.get("message", "")
        if bad_command := _BAD_COMMAND.search(detail):
            return Ended(name, at, Ending.REFUSED, message=f"its command cannot start: {bad_command[0]}")
        return Ended(name, at, Ending.EXITED, exit_code=code, message=f"its container could not start: {detail}")
    if reason == "OOMKilled" and code != 0:  # with 0, the task outlived a child that was killed
        return Ended(name, at, Ending.EXITED, started_at, code, _out_of_memory(pod))
    if cause and not (started_at and finished_first(pod, terminated)):
        return Ended(name, at, Ending.DISRUPTED, started_at, message=cause)
    if code == 0 and (sidecar := collector.status_in(pod)):
        terminated = collector.exit_after(sidecar, terminated) or {}
        if not terminated and not status.is_finished(pod):
            return Started(name, started_at or at)
        if terminated.get("exitCode") != 0:
            lost = f"it succeeded, but the sidecar {collector.NAME} was lost or could not read $TRADEWIND_OUTPUT"
            return Ended(name, at, Ending.DISRUPTED, started_at, message=lost)
    return Ended(name, at, Ending.EXITED, started_at, code, output=_output(pod, terminated.get("message", ""), secrets))


def _ended_without_exit(pod: Json, now: datetime) -> Ended:
    name, cause = pod["metadata"]["name"], disruption_cause(pod)
    init = status.failed_init_container(pod)
    if init and not cause:
        exited = init["state"]["terminated"]
        message = f"init container {init['name']} failed with exit code {exited['exitCode']} ({exited.get('reason')})"
        return Ended(name, now, Ending.EXITED, exit_code=exited["exitCode"], message=message)
    was_running = bool(status.main_status(pod).get("lastState"))
    node_is_gone = status.condition(pod, "DisruptionTarget", "True").get("reason") == "DeletionByPodGC"
    started_at = _started_at(pod, now) or (now if was_running or node_is_gone else None)
    return Ended(name, now, Ending.DISRUPTED, started_at, message=cause or "its node lost the container")


def _started_at(pod: Json, now: datetime) -> datetime | None:
    second = status.start_time(pod)
    return second and _refine(second, now)


def _refine(second: datetime, now: datetime) -> datetime:
    """Pods keep whole seconds. Take the instant nearest to our own clock that agrees, and never one in the future."""
    return min(now, second + timedelta(microseconds=999_999))


def _out_of_memory(pod: Json) -> str:
    if limit := main_container(pod).get("resources", {}).get("limits", {}).get("memory"):
        return f"out of memory (OOMKilled) at its limit of {limit}; raise resources.limits.memory"
    return "out of memory (OOMKilled) with no limit of its own, so its node ran short; set resources.requests.memory"


def _output(pod: Json, message: str, secrets: Sequence[str]) -> Output | None:
    if not message or output_path(pod) == NO_OUTPUT_PATH:
        return None
    cut = len(message.encode()) >= min(OUTPUT_LIMIT, _POD_MESSAGE_LIMIT // status.container_count(pod))
    if is_wrapped(pod) or collector.status_in(pod):
        return wrapper.read_result(message, secrets, cut=cut)
    return Output("", too_large=True) if cut else Output(message)
