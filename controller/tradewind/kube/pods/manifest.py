"""Translates a launch into its Pod and, if it holds anything sensitive, its Secret."""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from tradewind.definition.bodies.base import Command, Script, SdkCall
from tradewind.definition.model import PodSettings
from tradewind.definition.pod_overlay import merge
from tradewind.definition.worker_pools import WorkerPool
from tradewind.engine.runner import Launch, python_command
from tradewind.engine.workers.link import GRACE_SECONDS
from tradewind.kube.client import Json
from tradewind.kube.pods import carriers, collector, wrapper
from tradewind.sdk.client import (
    ADDRESS_VARIABLE,
    CARRIER,
    CODE_VARIABLE,
    FOLDER_VARIABLE,
    SCRATCH_VARIABLE,
    TOKEN_FILE_VARIABLE,
)
from tradewind.supervisor import worker
from tradewind.supervisor.starter import OUTPUT_VARIABLE
from tradewind.supervisor.worker import SETTINGS_VARIABLE
from tradewind.templating.outputs import Text

INSTANCE_LABEL = "tradewind.dev/instance"
TASK_LABEL = "tradewind.dev/task"
POOL_LABEL = "tradewind.dev/worker-pool"
POOL_ANNOTATION, REVISION_ANNOTATION = POOL_LABEL, "tradewind.dev/worker-revision"
FINALIZER = "tradewind.dev/result"
MAIN = "main"
NO_OUTPUT_PATH = "/dev/null"
DRAIN_SECONDS = 86_400  # that the tasks of a worker get when its Pod is evicted; it exits as soon as they are done
DEFAULT_USER = 65532
TOKEN_VOLUME = "tradewind-task-token"
TASK_AUDIENCE = "tradewind-task"  # neither Kubernetes nor the users' API accepts a token for it
_SCRATCH = "tradewind-scratch"  # a volume, so that it can be written under a read-only root
_FILES = "tradewind-files"  # the folder of a task with inputs or outputs
_TOKEN_FOLDER = "/var/run/secrets/tradewind.dev"

STRING_LIMIT = 128 * 1024  # Linux passes no longer argument or NAME=value to a program, the closing NUL included
TOTAL_LIMIT = 1024 * 1024  # what a Secret holds; a Pod holds little more
_LABEL_LIMIT = 63


class Unlaunchable(Exception):
    """The launch can never become a working Pod. The text holds no value of the task's."""


@dataclass(frozen=True, slots=True)
class Manifests:
    pod: Json
    secret: Json | None = field(repr=False)
    has_overlay: bool  # so it may hold fields that a user misspelt


def build_manifests(launch: Launch, *, instance: str, default_image: str, task_api: Mapping[str, str]) -> Manifests:
    """`task_api` holds the variables by which a Python task reaches it. Raises `Unlaunchable`."""
    command, args, env = _process(launch, task_api)
    _check_executable([*command, *args], env)
    delivery = _Delivery(launch.name)
    for name, text in env.items():
        delivery.add_variable(name, text)
    main = {
        "name": MAIN,
        "image": launch.pod.image or default_image,
        "command": [delivery.argument(text) for text in command],
        "args": [delivery.argument(text) for text in args],
        "env": delivery.env,
        "resources": merge(None, launch.pod.resources or {}),
    }
    sidecar = _collector(launch, delivery, default_image) if collector.is_needed(launch) else None
    metadata = _metadata(launch, instance)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "immutable": True, "data": delivery.data}
    carrier = (
        _carrier(launch, default_image, task_api)
        if launch.has_files and not isinstance(launch.process, SdkCall)
        else None
    )
    pod = _pod(launch, metadata, main, sidecar, carrier)
    return Manifests(pod, secret if delivery.data else None, bool(launch.pod.overlay))


def worker_pod(
    namespace: str,
    name: str,
    pool: WorkerPool,
    revision: str,
    *,
    instance: str,
    default_image: str,
    task_api: Mapping[str, str],
    port: int,
) -> Json:
    """Raises `Unlaunchable`."""
    host = urlsplit(f"//{task_api[ADDRESS_VARIABLE]}").hostname
    settings = {"host": host, "port": port, "folder": f"/{_SCRATCH}", "preload": pool.spec.preload}
    env = {
        **task_api,
        TOKEN_FILE_VARIABLE: f"{_TOKEN_FOLDER}/token",
        OUTPUT_VARIABLE: f"/{_SCRATCH}/worker",
        SETTINGS_VARIABLE: json.dumps(settings),
    }
    delivery = _Delivery(name)
    for variable, value in env.items():
        delivery.add_variable(variable, Text(value))
    main = {
        "name": MAIN,
        "image": pool.pod.image or default_image,
        "command": [delivery.argument(Text(word)) for word in python_command("python3", SdkCall(worker.__name__))],
        "env": delivery.env,
        "resources": merge(None, pool.pod.resources or {}),
        "terminationMessagePolicy": "FallbackToLogsOnError",  # it logs nothing of a task's
    }
    labels = {"app.kubernetes.io/managed-by": "tradewind", INSTANCE_LABEL: instance, POOL_LABEL: label_value(pool.name)}
    annotations = {POOL_ANNOTATION: pool.name, REVISION_ANNOTATION: revision}
    pod = _bare_pod(
        pool.pod, {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}, main
    )
    pod["spec"]["terminationGracePeriodSeconds"] = DRAIN_SECONDS
    _mount_token(pod, main)
    _mount(pod, main, {"name": _SCRATCH, "emptyDir": {}}, f"/{_SCRATCH}")
    return _completed(pod, pool.pod)


def placeholder(namespace: str, name: str, *, instance: str, image: str) -> Json:
    """A Pod that takes a name and never runs."""
    resources = dict.fromkeys(("requests", "limits"), collector.RESOURCES)  # which a quota may demand
    spec = {
        "schedulingGates": [{"name": "tradewind.dev/placeholder"}],
        "securityContext": {"runAsUser": DEFAULT_USER, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{"name": MAIN, "image": image, "resources": resources}],
    }
    _add_safe_defaults(spec)
    metadata = {"name": name, "namespace": namespace, "labels": {INSTANCE_LABEL: instance}, "finalizers": [FINALIZER]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def image_probe(namespace: str, name: str, settings: PodSettings, *, instance: str, default_image: str) -> Json:
    """A Pod whose command does not exist. Its status tells what the image's name stands for. Raises `Unlaunchable`."""
    main = {"name": MAIN, "image": settings.image or default_image, "command": ["/tradewind-image-probe"]}
    metadata = {"name": name, "namespace": namespace, "labels": {INSTANCE_LABEL: instance}, "annotations": {}}
    pod = _completed(_bare_pod(settings, metadata, main), settings)
    kept = {key: it for key, it in main_container(pod).items() if key in (*main, "imagePullPolicy", "securityContext")}
    resources = dict.fromkeys(("requests", "limits"), collector.RESOURCES)
    pod["spec"] |= {"containers": [kept | {"resources": resources}], "initContainers": [], "volumes": []}
    return pod


def main_container(pod: Json) -> Json:
    main: Json = next(container for container in pod["spec"]["containers"] if container["name"] == MAIN)
    return main


def variable_of(pod: Json, name: str) -> str | None:
    variables = main_container(pod).get("env", ())
    return next((variable.get("value") for variable in variables if variable["name"] == name), None)


def output_path(pod: Json) -> str | None:
    return variable_of(pod, OUTPUT_VARIABLE)


def label_value(text: str) -> str:
    """`text` as far as a label can hold it."""
    safe = re.sub(r"[^A-Za-z0-9_.-]", "-", text)
    if len(safe) > _LABEL_LIMIT:
        digest = hashlib.sha256(text.encode()).hexdigest()[:8]
        safe = f"{safe[: _LABEL_LIMIT - len(digest) - 1]}-{digest}"
    return safe.strip("-_.")


class _Delivery:
    """Gets texts to a container unchanged: plain ones in the Pod, sensitive ones through the Secret."""

    def __init__(self, secret_name: str) -> None:
        self._secret_name = secret_name
        self.env: list[Json] = []
        self.data: dict[str, str] = {}

    def next_container(self) -> None:
        self.env = []

    def add_variable(self, name: str, text: Text) -> None:
        if text.sensitive:
            key = str(len(self.data))
            self.data[key] = base64.b64encode(text.value.encode()).decode()
            self.env.append({"name": name, "valueFrom": {"secretKeyRef": {"name": self._secret_name, "key": key}}})
        else:
            self.env.append({"name": name, "value": self.argument(text)})

    def argument(self, text: Text) -> str:
        if not text.sensitive:
            return text.value.replace("$", "$$")  # the kubelet expands $(NAME), and turns $$ into $
        name = f"TRADEWIND_ARGUMENT_{len(self.data)}"
        self.add_variable(name, text)
        return f"$({name})"


def _process(launch: Launch, task_api: Mapping[str, str]) -> tuple[Sequence[Text], Sequence[Text], dict[str, Text]]:
    """The main container's command, arguments and environment."""
    process, env = launch.process, dict(launch.env)
    output = wrapper.MESSAGE_PATH if launch.wants_result else NO_OUTPUT_PATH
    if isinstance(process, SdkCall):
        process = Command([Text(word) for word in python_command("python3", process)], [])
        output = wrapper.PRIVATE_OUTPUT_PATH
        env |= {name: Text(value) for name, value in task_api.items()}
        env[TOKEN_FILE_VARIABLE] = Text(f"{_TOKEN_FOLDER}/token")
    elif isinstance(process, Script):
        words = wrapper.wrapper_command(wants_result=launch.wants_result, secrets=launch.secrets)
        process = Command([Text(word) for word in words], [process.text])
        if launch.wants_result and launch.secrets:
            output = wrapper.PRIVATE_OUTPUT_PATH
            env |= {name: Text(value, sensitive=True) for name, value in wrapper.hidden_values(launch.secrets).items()}
    elif collector.is_needed(launch):
        output = collector.OUTPUT_PATH
    if carriers.stores_for(launch):
        output = f"/{_SCRATCH}/output"
    if launch.has_files:
        env |= {name: Text(folder) for name, folder in _folders(launch).items()}
    return process.command, process.args, env | {OUTPUT_VARIABLE: Text(output)}


def _collector(launch: Launch, delivery: _Delivery, image: str) -> Json:
    delivery.next_container()
    for name, value in wrapper.hidden_values(launch.secrets).items():
        delivery.add_variable(name, Text(value, sensitive=True))
    delivery.add_variable(OUTPUT_VARIABLE, Text(collector.OUTPUT_PATH))
    command = [
        delivery.argument(Text(word)) for word in wrapper.collector_command(launch.secrets, collector.EXITED_PATH)
    ]
    return {"image": image, "command": command, "env": delivery.env}


def _folders(launch: Launch) -> dict[str, str]:
    code = {CODE_VARIABLE: f"/{_SCRATCH}/code" if launch.has_code_apart else f"/{_FILES}"} if launch.has_bundle else {}
    return {FOLDER_VARIABLE: f"/{_FILES}", SCRATCH_VARIABLE: f"/{_SCRATCH}", **code}


def _carrier(launch: Launch, image: str, task_api: Mapping[str, str]) -> Json:
    delivery, folders = _Delivery(""), {**_folders(launch), OUTPUT_VARIABLE: f"/{_SCRATCH}/output"}
    for name, value in {**task_api, **folders, TOKEN_FILE_VARIABLE: f"{_TOKEN_FOLDER}/token"}.items():
        delivery.add_variable(name, Text(value))
    command = [delivery.argument(Text(word)) for word in python_command("python3", SdkCall(CARRIER))]
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in (_FILES, _SCRATCH)]
    return {"image": image, "command": command, "env": delivery.env, "volumeMounts": mounts}


def _check_executable(words: Sequence[Text], env: Mapping[str, Text]) -> None:
    """Kubernetes accepts a Pod that breaks these rules, and then fails to start it."""
    room_for_a_name = "TRADEWIND_ARGUMENT_0000="
    strings = [("the script or an argument", room_for_a_name * word.sensitive + word.value) for word in words]
    strings += [(f"the environment variable {name}", f"{name}={text.value}") for name, text in env.items()]
    total = 0
    for what, string in strings:
        size = len(string.encode())
        total += size
        if "\0" in string:
            raise Unlaunchable(f"{what} holds a NUL character, which no program can be given; encode the value")
        if size >= STRING_LIMIT:
            raise Unlaunchable(f"{what} takes {size:,} bytes and must be under 128 KiB; pass large data in a file")
    if total > TOTAL_LIMIT:
        raise Unlaunchable(
            f"the command and environment take {total:,} bytes and the limit is 1 MiB; pass large data in a file"
        )


def _metadata(launch: Launch, instance: str) -> Json:
    return {
        "name": launch.name,
        "namespace": launch.namespace,
        "labels": {
            "app.kubernetes.io/managed-by": "tradewind",
            INSTANCE_LABEL: instance,
            "tradewind.dev/dag": label_value(launch.dag_id),
            "tradewind.dev/run": label_value(launch.run_id),
            TASK_LABEL: label_value(launch.task_id),
        },
        "annotations": {
            "tradewind.dev/dag-id": launch.dag_id,
            "tradewind.dev/run-id": launch.run_id,
            "tradewind.dev/task-id": launch.task_id,
            "tradewind.dev/try-number": str(launch.try_number),
        },
    }


def _pod(launch: Launch, metadata: Json, main: Json, sidecar: Json | None, carrier: Json | None) -> Json:
    pod, is_python = (
        _bare_pod(launch.pod, metadata | {"finalizers": [FINALIZER]}, main),
        isinstance(launch.process, SdkCall),
    )
    if is_python or carrier:
        _mount_token(pod, carrier or main)
    in_scratch = launch.pod.scratch_dir and isinstance(launch.process, Script)
    for name in (_SCRATCH, _FILES) if launch.has_files else (_SCRATCH,) if in_scratch else ():
        _mount(pod, main, {"name": name, "emptyDir": {}}, f"/{name}")
        if not is_python:  # which starts where its imports are, and then goes to its folder itself
            main["workingDir"] = f"/{name}"
    additions = [partial(collector.add, container=sidecar)] if sidecar else []
    additions += [partial(carriers.add, launch=launch, carrier=carrier)] if carrier else []
    return _completed(pod, launch.pod, *additions)


def _mount(pod: Json, main: Json, volume: Json, path: str, **options: bool) -> None:
    pod["spec"].setdefault("volumes", []).append(volume)
    main.setdefault("volumeMounts", []).append({"name": volume["name"], "mountPath": path, **options})


def _mount_token(pod: Json, main: Json) -> None:
    token = {"serviceAccountToken": {"audience": TASK_AUDIENCE, "path": "token"}}
    _mount(pod, main, {"name": TOKEN_VOLUME, "projected": {"sources": [token]}}, _TOKEN_FOLDER, readOnly=True)


def _bare_pod(settings: PodSettings, metadata: Json, main: Json) -> Json:
    annotations = metadata["annotations"] | {"kubectl.kubernetes.io/default-container": MAIN}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata | {"annotations": annotations},
        "spec": {
            "restartPolicy": "Never",
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "securityContext": {
                "runAsUser": DEFAULT_USER if settings.run_as_user is None else settings.run_as_user,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [main],
        },
    }


def _completed(pod: Json, settings: PodSettings, *additions: Callable[[Json, Json], None]) -> Json:
    """`additions` are given its spec and its main container, as the overlay has left them."""
    if settings.service_account_name:
        pod["spec"]["serviceAccountName"] = settings.service_account_name
    try:
        if settings.overlay:
            pod = _with_overlay(pod, settings.overlay)
        for add in additions:
            add(pod["spec"], main_container(pod))
        _add_safe_defaults(pod["spec"])
    except (AttributeError, KeyError, StopIteration, TypeError):
        raise Unlaunchable(
            "`pod` is not shaped like a Pod; see `kubectl explain pod`, and name each container"
        ) from None
    return pod


def _with_overlay(pod: Json, overlay: Mapping[str, Any]) -> Json:
    merged: Json = merge(pod, overlay)
    ours, theirs = _reserved_fields(pod), _reserved_fields(merged)
    if changed := [name for name in ours if ours[name] != theirs[name]]:
        raise Unlaunchable(f"`pod` changes {', '.join(changed)}, which Tradewind must control; remove it")
    return merged


def _reserved_fields(pod: Json) -> Json:
    metadata, main = pod["metadata"], main_container(pod)
    return {
        **{f"metadata.{key}": metadata.get(key) for key in ("name", "namespace", "finalizers", "ownerReferences")},
        **{f"the label {label}": metadata["labels"].get(label) for label in (INSTANCE_LABEL, POOL_LABEL)},
        **{f"the annotation {it}": metadata["annotations"].get(it) for it in (POOL_ANNOTATION, REVISION_ANNOTATION)},
        "spec.restartPolicy": pod["spec"].get("restartPolicy"),
        **{
            f"{key} of the container {MAIN}": main.get(key)
            for key in ("command", "args", "restartPolicy", "terminationMessagePath", "terminationMessagePolicy")
        },
        f"the variable {OUTPUT_VARIABLE}": output_path(pod),
    }


def _add_safe_defaults(spec: Json) -> None:
    """Meet the `restricted` Pod Security level, except in containers that ask for more."""
    if not spec.get("serviceAccountName"):
        spec.setdefault("automountServiceAccountToken", False)
    shared = spec.get("securityContext", {})
    for container in (*spec.get("initContainers", ()), *spec["containers"]):
        own = container.setdefault("securityContext", {})
        effective = shared | own
        if effective.get("runAsUser") == 0 or own.get("privileged") or own.get("capabilities", {}).get("add"):
            continue
        if "runAsNonRoot" not in effective:
            own["runAsNonRoot"] = True
        own.setdefault("allowPrivilegeEscalation", False)
        own.setdefault("capabilities", {"drop": ["ALL"]})
