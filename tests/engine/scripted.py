"""A runner on the virtual clock. Like Pods, its attempts go on while there is no engine.

A script is commands split by `;` or line ends:

    sleep N, exit N, echo WORDS   as in a shell
    result TEXT                   writes $TRADEWIND_OUTPUT
    linger N                      takes N seconds to stop when asked
    evict                         is disrupted at this point; as the first command, before it starts
    refuse, pend, quota WORDS     as the first command: can never start, cannot start yet, or finds the quota full
"""

import asyncio
import re
import shlex
from collections import deque
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from string import Template

from tradewind.engine.runner import Created, Ended, Launch, Output, Started, Termination, Waiting
from tradewind.store.results import LAST_LINE_LIMIT
from tradewind.supervisor.attempt import OUTPUT_LIMIT


@dataclass
class Pod:
    launch: Launch
    launched_at: datetime
    reports: list = field(default_factory=list)  # all that are known at the launch
    lines: list = field(default_factory=list)  # each with its time
    end: Ended | None = None
    linger: timedelta = timedelta()
    stopped_at: datetime | None = None
    released: bool = False
    # Of the engine that follows it:
    log: object = None
    lines_sent: int = 0

    @property
    def started(self):
        return any(isinstance(report, Started) for report in self.reports)


class ScriptedRunner:
    def __init__(self, now):
        self._now = now
        self.pods = []  # every launch there ever was
        self.mishaps = deque()  # each replaces the script of one coming launch
        self.images = {}  # what each tag stands for
        self._followed, self._closing = {}, set()

    def executions(self, task_id=None):
        return [pod for pod in self.pods if pod.started and task_id in (None, pod.launch.task_id)]

    async def recover(self, observer, attempts):
        self._observer, existing = observer, {pod.launch.name: pod for pod in self.pods if not pod.released}
        for attempt in attempts:
            if pod := existing.get(attempt.name):
                self._follow(pod, int(attempt.log_cursor or 0))
            elif attempt.created:
                gone = Ended(attempt.name, self._now(), Termination.DISRUPTED, message="its Pod is gone")
                self._follow(Pod(Launch(attempt.name, *[None] * 10), self._now(), end=gone))
        self.play()
        return {attempt.name for attempt in attempts if attempt.name not in existing and not attempt.created}

    def pool_changed(self, namespace, name):
        pass

    def reserve(self, name, namespace, pool, operator):
        return None

    async def identify_image(self, launch, known):
        return self.images.get(launch.pod.image, "sha256:1")

    def launch(self, launch):
        script = self.mishaps.popleft() if self.mishaps else launch.process.text.value
        self.pods.append(_interpret(launch, script, self._now()))
        self._follow(self.pods[-1])

    def stop(self, name):
        if (pod := self._followed.get(name)) and not pod.stopped_at:
            pod.stopped_at, at = self._now(), self._now() + pod.linger
            if pod.end is None or pod.end.at > at:
                pod.end = Ended(
                    name, at, Termination.DISRUPTED, pod.launched_at if pod.started else None, message="stopped"
                )

    def release(self, name):
        for pod in self.pods:
            pod.released |= pod.launch.name == name

    def lose_engine(self):
        self._followed.clear()
        for task in self._closing:
            task.cancel()

    @property
    def next_due(self):
        pods = self._followed.values()
        times = [pod.end.at for pod in pods if pod.end] + [at for pod in pods for at, _ in pod.lines[pod.lines_sent :]]
        return min(times, default=None)

    def play(self):
        """Tell the engine all that has happened by now."""
        for name, pod in list(self._followed.items()):
            for at, line in pod.lines[pod.lines_sent :]:
                if at <= min(self._now(), pod.end.at):
                    pod.lines_sent += 1
                    pod.log.write(line, str(pod.lines_sent))
            if pod.end and pod.end.at <= self._now():
                del self._followed[name]
                self._observer.report(pod.end)
                self._closing.add(closing := asyncio.create_task(pod.log.close()))
                closing.add_done_callback(self._closing.discard)

    def _follow(self, pod, lines_sent=0):
        self._followed[pod.launch.name] = pod
        pod.log, pod.lines_sent = self._observer.open_log(pod.launch.name), lines_sent
        for report in pod.reports:
            self._observer.report(report)


def _interpret(launch, script, now):
    name, env = launch.name, {key: text.value for key, text in launch.env.items()}
    commands = [words for line in re.split("[;\n]", script) if (words := shlex.split(line))]
    commands = [(words[0], Template(" ".join(words[1:])).safe_substitute(env)) for words in commands]
    pod = Pod(launch, now)
    match commands[0]:
        case "refuse", message:
            return replace(pod, end=Ended(name, now, Termination.REFUSED, message=message))
        case "evict", _:
            return replace(pod, reports=[Created(name)], end=Ended(name, now, Termination.DISRUPTED, message="evicted"))
        case "pend", message:
            return replace(pod, reports=[Created(name), Waiting(name, message)])
        case "quota", message:
            return replace(pod, reports=[Waiting(name, message, blameless=True)])
    pod.reports, at, code, result, last_line = [Created(name), Started(name, now)], now, 0, None, None
    for command, text in commands:
        match command:
            case "sleep":
                at += timedelta(seconds=float(text))
            case "linger":
                pod.linger = timedelta(seconds=float(text))
            case "echo":
                pod.lines.append((at, f"{text}\n".encode(errors="replace")))
                last_line = Output(text, last_line=True, too_large=len(text) >= LAST_LINE_LIMIT)
            case "result":
                result = Output(text, too_large=len(text) >= OUTPUT_LIMIT)
            case "evict":
                return replace(pod, end=Ended(name, at, Termination.DISRUPTED, now, message=text or "evicted"))
            case "exit":
                code = int(text)
                break
            case _:
                raise AssertionError(f"the scripted runner does not know {command}")
    output = (result or last_line) if launch.wants_result else None
    return replace(pod, end=Ended(name, at, Termination.EXITED, now, code, output=output))
