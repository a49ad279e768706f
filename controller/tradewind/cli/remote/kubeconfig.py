"""Which cluster to call, and with which token and TLS settings, read as kubectl reads them."""

import base64
import json
import os
import ssl
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from tradewind.cli.failures import BadInput, Failure

POD_CREDENTIALS = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_IN_A_POD = "in-cluster"
_SECTIONS = ("cluster", "user", "context")
_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")

Entry = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Context:
    """`cluster` and `user` have a kubeconfig's fields, with every path made absolute."""

    name: str
    namespace: str
    cluster: Entry
    user: Entry = field(repr=False)


def read_context(wanted: str | None) -> Context:
    """The first file to set a name, or the current context, wins."""
    current, entries = None, {}
    for path in reversed(_paths()):
        its_current, its_entries = _read(path)
        current = its_current or current
        entries.update(its_entries)
    names = sorted(name for section, name in entries if section == "context")
    name = wanted or current
    if name is None:
        return _of_this_pod() or _no_context(names)
    if (context := entries.get(("context", name))) is None:
        if name == _IN_A_POD and (own := _of_this_pod()):
            return own
        raise BadInput(f"the kubeconfig has no context {name!r}; {_choose(names)}")
    cluster = entries.get(("cluster", context.get("cluster", "")), {})
    if not isinstance(cluster.get("server"), str):
        raise BadInput(f"the context {name!r} names no cluster with a server; mend it with `kubectl config`")
    user = entries.get(("user", context.get("user", "")), {})
    return Context(name, str(context.get("namespace") or "default"), cluster, user)


def _paths() -> list[Path]:
    listed = os.environ.get("KUBECONFIG")
    return [Path(each) for each in listed.split(os.pathsep) if each] if listed else [Path.home() / ".kube/config"]


def _read(path: Path) -> tuple[str | None, dict[tuple[str, str], Entry]]:
    try:
        config = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
        entries = {
            (section, str(item["name"])): _anchored(item.get(section) or {}, path.absolute().parent)
            for section in _SECTIONS
            for item in config.get(f"{section}s") or ()
        }
        return str(config.get("current-context") or "") or None, entries
    except FileNotFoundError:
        return None, {}
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}; check KUBECONFIG") from None
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):  # the parser's words may quote a token
        raise BadInput(f"{path} is not a valid kubeconfig; `kubectl config view` says what is wrong") from None


def _anchored(entry: Entry, folder: Path) -> Entry:
    entry = entry | {name: str(folder / entry[name]) for name in _PATH_FIELDS if entry.get(name)}
    if (plugin := entry.get("exec")) and os.sep in plugin["command"]:
        entry["exec"] = plugin | {"command": str(folder / plugin["command"])}
    return entry


def _of_this_pod() -> Context | None:
    host, token = os.environ.get("KUBERNETES_SERVICE_HOST"), POD_CREDENTIALS / "token"
    if not host or not token.exists():
        return None
    address = f"{f'[{host}]' if ':' in host else host}:{os.environ.get('KUBERNETES_SERVICE_PORT', '443')}"
    cluster = {"server": f"https://{address}", "certificate-authority": str(POD_CREDENTIALS / "ca.crt")}
    namespace = (POD_CREDENTIALS / "namespace").read_text().strip()
    return Context(_IN_A_POD, namespace, cluster, {"tokenFile": str(token)})


def _no_context(names: list[str]) -> Context:
    if names:
        raise Failure(f"the kubeconfig has no current context; {_choose(names)}")
    raise Failure(
        "found no kubeconfig, and no `tradewind up` in this folder; set KUBECONFIG, start `tradewind up`, "
        "or give --server"
    )


def _choose(names: list[str]) -> str:
    return f"with --context, name one of {', '.join(names[:20])}" if names else "check KUBECONFIG"


@dataclass(frozen=True, slots=True)
class Credentials:
    token: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None


def credentials_of(context: Context) -> Credentials:
    if not context.cluster["server"].startswith("https://"):
        return Credentials()  # kubectl sends none in the clear either; this is how `kubectl proxy` is used
    user = context.user
    if user.get("as"):
        raise BadInput(f"the context {context.name!r} impersonates a user, which a token cannot carry; use another")
    try:
        token, certificate, key = _token(user), _pem(user, "client-certificate"), _pem(user, "client-key")
        if user.get("exec") and not (token or certificate):
            token, certificate, key = _run_plugin(user["exec"], context.cluster)
        return Credentials(token, _tls(context.cluster, certificate, key))
    except (OSError, ValueError) as error:
        raise BadInput(f"the credentials of the context {context.name!r} are unusable: {error}; renew them") from None


def _token(user: Entry) -> str | None:
    if user.get("tokenFile"):
        return Path(user["tokenFile"]).read_text().strip()
    token = user.get("token") or ((user.get("auth-provider") or {}).get("config") or {}).get("id-token")
    return str(token).strip() if token else None


def _pem(entry: Entry, name: str) -> bytes:
    if data := entry.get(f"{name}-data"):
        return base64.b64decode(data)
    return Path(entry[name]).read_bytes() if entry.get(name) else b""


def _tls(cluster: Entry, certificate: bytes, key: bytes) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # the default context's strict mode refuses many clusters' CAs
    if cluster.get("insecure-skip-tls-verify") is True:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif authority := _pem(cluster, "certificate-authority"):
        tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
    else:
        tls.load_default_certs()
    if certificate:
        with tempfile.NamedTemporaryFile() as file:  # ssl reads a key only from a file; this one has mode 600
            file.write(certificate + b"\n" + key)
            file.flush()
            tls.load_cert_chain(file.name)
    return tls


def _run_plugin(plugin: Entry, cluster: Entry) -> tuple[str | None, bytes, bytes]:
    """The ExecCredential protocol. The plugin keeps standard error, and a terminal's input, to talk to the user."""
    command, interactive = plugin["command"], plugin.get("interactiveMode") != "Never" and sys.stdin.isatty()
    spec: Entry = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    environment = {each["name"]: str(each["value"]) for each in plugin.get("env") or ()}
    try:
        done = subprocess.run(
            [command, *map(str, plugin.get("args") or ())],
            env=os.environ | environment | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
    except OSError as error:
        fix = " ".join((plugin.get("installHint") or "install it").split())
        raise Failure(f"the kubeconfig's credential plugin {command} cannot run: {error.strerror}; {fix}") from None
    if done.returncode:
        raise Failure(f"the kubeconfig's credential plugin {command} exited with {done.returncode}; log in again")
    try:
        status = json.loads(done.stdout)["status"]
        certificate, key = (status.get(name, "").encode() for name in ("clientCertificateData", "clientKeyData"))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Failure(f"the kubeconfig's credential plugin {command} printed no ExecCredential; update it") from None
    return status.get("token"), certificate, key


def _cluster_info(cluster: Entry) -> Entry:
    names = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")
    info = {name: cluster[name] for name in names if name in cluster}
    if authority := _pem(cluster, "certificate-authority"):
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    for each in cluster.get("extensions") or ():
        if each.get("name") == "client.authentication.k8s.io/exec":
            info["config"] = each.get("extension")
    return info
