import base64
import json
import os
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers.background import Certificate
from tests.servers.http import HttpServer
from tradewind.cli.remote import kubeconfig

EMPTY = {"items": [], "next_cursor": None}
POINTER = {"data": {"namespace": "ops", "service": "prod"}}
VOUCHER = {"kind": "ClusterRole"}
COMMAND = "pools list -o json"


def answers(server, *bodies):
    """A number stands for a refusal by Kubernetes."""
    for body in bodies:
        status, body = (body, {"kind": "Status", "message": "no"}) if isinstance(body, int) else (200, body)
        server.answer(status, json.dumps(body))


def labelled(*names):
    return {"items": [{"metadata": {"namespace": name, "name": "tw"}} for name in names]}


@pytest.fixture
def kube(tmp_path):
    with HttpServer(certificate=Certificate(tmp_path)) as server:
        yield server


@pytest.fixture
def plain():
    with HttpServer() as server:
        yield server


@pytest.fixture
def configure(kube, tmp_path, monkeypatch):
    def write(user=None, cluster=None):
        cluster = {"certificate-authority": "../127.0.0.1.crt"} if cluster is None else cluster
        config = {
            "current-context": "work",
            "contexts": [{"name": "work", "context": {"cluster": "c", "user": "u", "namespace": "team"}}],
            "clusters": [{"name": "c", "cluster": {"server": kube.url(""), **cluster}}],
            "users": [{"name": "u", "user": user or {"token": "kube-token"}}],
        }
        file = tmp_path / "kube/config"
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(file))
        return file

    return write


def pretend_up(url, pid):
    Path(".tradewind").mkdir()
    Path(".tradewind/server.json").write_text(json.dumps({"url": url, "token": "up-token", "pid": pid}))


def test_a_kubeconfig_alone_leads_through_the_service_proxy(tradewind, kube, configure):
    configure()
    answers(kube, POINTER, VOUCHER, EMPTY)
    assert tradewind(COMMAND).stdout == "[]\n"
    pointer, _, call = kube.requests
    assert pointer.path == "/api/v1/namespaces/team/configmaps/tradewind-api"
    assert call.path.startswith("/api/v1/namespaces/ops/services/prod:api/proxy/api/v1/namespaces/team/pools?")
    assert (call.headers["Authorization"], call.headers["X-Tradewind-Token"]) == ("Bearer kube-token", "kube-token")


@pytest.mark.parametrize("line", ["-n x pools list", "pools --namespace x list", "pools list -n x"])
def test_the_namespace_may_stand_anywhere(tradewind, kube, configure, line):
    configure()
    answers(kube, POINTER, VOUCHER, EMPTY)
    assert tradewind(line).exit_code == 0
    assert "/proxy/api/v1/namespaces/x/pools" in kube.requests[-1].path


@pytest.mark.parametrize(
    ("looks", "install"),
    [
        ((404, {}), "tradewind/services/tradewind"),
        ((403, 404, labelled("ops")), "ops/services/tw"),
        ((403, 403, 403), "tradewind/services/tradewind"),
    ],
)
def test_an_install_is_found_without_the_config_map(tradewind, kube, configure, looks, install):
    configure()
    answers(kube, *looks, VOUCHER, EMPTY)
    assert tradewind(COMMAND).exit_code == 0
    assert kube.requests[-1].path.startswith(f"/api/v1/namespaces/{install}:api/proxy/")


@pytest.mark.parametrize(
    ("looks", "expected"),
    [
        ((404, 404, labelled()), "found no Tradewind for the namespace team"),
        ((404, 404, labelled("a", "b")), "none of the installs a/tw, b/tw"),
        ((POINTER, 403), "so no token is sent there"),
        ((401,), "log in to the cluster again"),
        ((POINTER, VOUCHER, 403), "ask to be bound"),
        ((POINTER, VOUCHER, 404), "Tradewind is not installed there"),
        ((POINTER, VOUCHER, 503), "check that the controller's Pod is ready"),
    ],
)
def test_each_refusal_by_kubernetes_is_one_line_and_never_a_default(tradewind, kube, configure, looks, expected):
    configure()
    answers(kube, *looks)
    result = tradewind("variables get key --default fallback")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert expected in result.stderr


def test_a_client_certificate_borrows_the_strongest_account_allowed(tradewind, kube, configure, tmp_path):
    kube.certificate.server_context.verify_mode = ssl.CERT_REQUIRED
    kube.certificate.server_context.load_verify_locations(kube.certificate.ca_file)
    key = base64.b64encode((tmp_path / "127.0.0.1.key").read_bytes()).decode()
    configure({"client-certificate": "../127.0.0.1.crt", "client-key-data": key})
    answers(kube, POINTER, VOUCHER, 403, 403, 403, 403, {"status": {"token": "borrowed"}}, EMPTY)
    assert tradewind(COMMAND).exit_code == 0
    *_, granted, call = kube.requests
    assert granted.path == "/api/v1/namespaces/ops/serviceaccounts/tradewind-operator/token"
    assert granted.json["spec"]["audiences"] == ["tradewind"]
    assert (call.headers.get("Authorization"), call.headers["X-Tradewind-Token"]) == (None, "borrowed")


def test_a_token_file_is_found_beside_the_kubeconfig(tradewind, kube, configure):
    configure({"tokenFile": "token"}).with_name("token").write_text("from-file\n")
    answers(kube, POINTER, VOUCHER, EMPTY)
    tradewind(COMMAND)
    assert kube.requests[-1].headers["X-Tradewind-Token"] == "from-file"


def test_a_plugins_token_is_asked_for_again_once_it_expires(tradewind, kube, configure):
    source = "import json, os; print(json.dumps({'status': {'token': os.environ['WHO'] + str(os.getpid())}}))"
    configure({"exec": {"command": sys.executable, "args": ["-c", source], "env": [{"name": "WHO", "value": "me"}]}})
    answers(kube, POINTER, VOUCHER, {"items": [], "next_cursor": "more"}, 401, POINTER, VOUCHER, EMPTY)
    assert tradewind(COMMAND).exit_code == 0
    first, last = (kube.requests[index].headers["X-Tradewind-Token"] for index in (2, -1))
    assert first[:2] == last[:2] == "me"
    assert first != last
    assert "cursor=more" in kube.requests[-1].path


@pytest.mark.parametrize(
    ("user", "cluster", "expected"),
    [
        ({"exec": {"command": "./absent", "installHint": "Get it\nhere"}}, None, "; Get it here"),
        ({"token": "t", "as": "someone"}, None, "impersonates"),
        ({"token": "can\nary"}, None, "the token holds a line end"),
        ({"client-certificate": "absent"}, None, "are unusable"),
        (None, {}, "certificate verify failed"),
        (None, {"certificate-authority": "../127.0.0.1.crt", "tls-server-name": "other"}, "certificate verify failed"),
    ],
)
def test_nothing_is_sent_with_unusable_credentials_or_to_an_untrusted_server(
    tradewind, kube, configure, user, cluster, expected
):
    configure(user, cluster)
    result = tradewind(COMMAND)
    assert (kube.requests, result.stderr.count("\n")) == ([], 1)
    assert expected in result.stderr


def test_verification_can_be_turned_off(tradewind, kube, configure):
    configure(cluster={"insecure-skip-tls-verify": True})
    answers(kube, POINTER, VOUCHER, EMPTY)
    assert tradewind(COMMAND).exit_code == 0


def test_the_first_file_to_set_something_wins(configure, tmp_path, monkeypatch):
    second, first = configure(), tmp_path / "first"
    first.write_text("users: [{name: u, user: {token: first}}]\ncurrent-context: ''")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, (tmp_path / "absent", first, second))))
    context = kubeconfig.read_context(None)
    assert (context.name, context.namespace, context.user) == ("work", "team", {"token": "first"})


def test_a_pods_own_credentials_are_the_last_resort(configure, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("t")
    (tmp_path / "namespace").write_text("jobs")
    monkeypatch.setattr(kubeconfig, "POD_CREDENTIALS", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    context = kubeconfig.read_context(None)
    assert (context.namespace, context.cluster["server"]) == ("jobs", "https://[::1]:443")
    configure()
    assert kubeconfig.read_context(None).name == "work"


def test_a_missing_or_wrong_kubeconfig_is_explained(tradewind, configure):
    assert "found no kubeconfig" in tradewind(COMMAND).stderr
    file = configure()
    assert "no context 'play'; with --context, name one of work" in tradewind(f"{COMMAND} --context play").stderr
    file.write_text("users: {token: 'canary")
    assert tradewind(COMMAND).stderr == f"{file} is not a valid kubeconfig; `kubectl config view` says what is wrong\n"


def test_a_named_server_gets_its_own_token_or_nothing(tradewind, plain, configure, monkeypatch):
    configure()
    line = f"--server {plain.url()} {COMMAND}"
    assert ("TRADEWIND_TOKEN" in tradewind(line).stderr, plain.requests) == (True, [])
    monkeypatch.setenv("TRADEWIND_TOKEN", "own")
    answers(plain, EMPTY)
    assert tradewind(line).exit_code == 0
    assert plain.requests[0].headers["X-Tradewind-Token"] == "own"
    assert "Authorization" not in plain.requests[0].headers


def test_a_server_that_is_down_or_is_something_else_is_explained(tradewind, plain, monkeypatch):
    monkeypatch.setenv("TRADEWIND_TOKEN", "own")
    monkeypatch.setenv("TRADEWIND_SERVER", plain.url())
    plain.answer(307, headers={"Location": plain.url("/elsewhere")})
    assert "not as Tradewind does" in tradewind(COMMAND).stderr
    assert len(plain.requests) == 1
    plain.stop()
    expected = f"cannot reach {plain.url('')}: Connection refused; check --server or TRADEWIND_SERVER\n"
    assert tradewind(COMMAND).stderr == expected


def test_a_live_up_comes_before_the_kubeconfig_unless_a_context_is_named(tradewind, plain, kube, configure):
    configure()
    pretend_up(plain.url(""), os.getpid())
    answers(plain, EMPTY)
    answers(kube, POINTER, VOUCHER, EMPTY)
    assert (tradewind(COMMAND).exit_code, len(plain.requests), len(kube.requests)) == (0, 1, 0)
    assert (tradewind(f"{COMMAND} --context work").exit_code, len(plain.requests), len(kube.requests)) == (0, 1, 3)


def test_an_up_that_has_died_is_passed_over(tradewind, plain):
    with subprocess.Popen(["true"]) as process:
        pretend_up(plain.url(""), process.pid)
    assert "found no kubeconfig" in tradewind(COMMAND).stderr
    assert plain.requests == []


@pytest.mark.parametrize(
    ("line", "told"), [("dags list", "there is no DAG"), ("dags trigger x -n team -c {} -o json", "ask to be bound")]
)
def test_a_remote_command_loads_no_heavy_library(kube, configure, tmp_path, line, told):
    configure()
    answers(kube, POINTER, VOUCHER, *((EMPTY, EMPTY) if line == "dags list" else (403,)))
    source = "import sys; from tradewind.cli.main import app; app(standalone_mode=False); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", source, *line.split()], capture_output=True, text=True, cwd=tmp_path)
    loaded = set(done.stdout.split())
    assert (told in done.stderr, "urllib3" in loaded) == (True, True)
    assert not {"kubernetes", "pydantic", "aiohttp", "sqlalchemy", "fastapi", "rich"} & loaded
