"""Kubeconfigs, and the choice of a server. The way through Kubernetes itself is in the cluster tier."""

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
from tradewind.cli.remote.finding import choose
from tradewind.cli.remote.kubeconfig import credentials_of
from tradewind.cli.remote.link import Link

EMPTY = json.dumps({"items": [], "next_cursor": None})
COMMAND = "pools list -o json"


def connect():
    """Make one request to the kubeconfig's server, with its credentials."""
    context = kubeconfig.read_context(None)
    credentials = credentials_of(context)
    return Link(context.cluster["server"], "", token=credentials.token, tls=credentials.tls).send("GET", "/")


@pytest.fixture
def secure(tmp_path):
    with HttpServer(certificate=Certificate(tmp_path)) as server:
        yield server


@pytest.fixture
def plain():
    with HttpServer() as server:
        yield server


@pytest.fixture
def configure(secure, tmp_path, monkeypatch):
    def write(user=None, cluster=None):
        cluster = {"certificate-authority": "../127.0.0.1.crt"} if cluster is None else cluster
        config = {
            "current-context": "work",
            "contexts": [{"name": "work", "context": {"cluster": "c", "user": "u", "namespace": "team"}}],
            "clusters": [{"name": "c", "cluster": {"server": secure.url(""), **cluster}}],
            "users": [{"name": "u", "user": user or {"token": "secure-token"}}],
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


def test_a_client_certificate_is_presented_from_a_file_or_from_data(secure, configure, tmp_path):
    secure.certificate.server_context.verify_mode = ssl.CERT_REQUIRED
    secure.certificate.server_context.load_verify_locations(secure.certificate.ca_file)
    key = base64.b64encode((tmp_path / "127.0.0.1.key").read_bytes()).decode()
    configure({"client-certificate": "../127.0.0.1.crt", "client-key-data": key})
    assert connect().ok
    assert "Authorization" not in secure.requests[0].headers


def test_a_token_file_is_found_beside_the_kubeconfig(secure, configure):
    configure({"tokenFile": "token"}).with_name("token").write_text("from-file\n")
    connect()
    assert secure.requests[0].headers["Authorization"] == "Bearer from-file"


def test_a_plugin_gives_the_token(secure, configure):
    source = "import json, os; print(json.dumps({'status': {'token': os.environ['WHO']}}))"
    configure({"exec": {"command": sys.executable, "args": ["-c", source], "env": [{"name": "WHO", "value": "me"}]}})
    connect()
    assert secure.requests[0].headers["Authorization"] == "Bearer me"


@pytest.mark.parametrize("line", ["-n x pools list", "pools --namespace x list", "pools list -n x"])
def test_the_namespace_may_stand_anywhere(tradewind, plain, line):
    pretend_up(plain.url(""), os.getpid())
    plain.answer(200, EMPTY)
    assert tradewind(line).exit_code == 0
    assert plain.requests[0].path.startswith("/api/v1/namespaces/x/pools")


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
    tradewind, secure, configure, user, cluster, expected
):
    configure(user, cluster)
    result = tradewind(COMMAND)
    assert (secure.requests, result.stderr.count("\n")) == ([], 1)
    assert expected in result.stderr


def test_verification_can_be_turned_off(configure):
    configure(cluster={"insecure-skip-tls-verify": True})
    assert connect().ok


def test_the_first_file_to_set_something_wins(configure, tmp_path, monkeypatch):
    second, first = configure(), tmp_path / "first"
    first.write_text("users: [{name: u, user: {token: first}}]\ncurrent-context: ''")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, (tmp_path / "absent", first, second))))
    context = kubeconfig.read_context(None)
    assert (context.name, context.namespace, context.user) == ("work", "team", {"token": "first"})


@pytest.mark.parametrize(("old", "new"), [('context": "work"', 'context": "prod"'), ('"team"', '"other"')])
def test_a_renewal_takes_new_credentials_but_does_not_follow_a_switch_of_context(secure, configure, old, new):
    def renewed():
        secure.answer(200, json.dumps({"data": {"namespace": "tradewind", "service": "tradewind"}}))
        route = find_route()
        route.link.close()
        return route.place, route.namespace, route.token

    configure()
    find_route = choose(server=None, context=None, namespace=None)
    assert renewed() == ("the context work", "team", "secure-token")
    file = configure({"token": "fresh"})
    config = json.loads(file.read_text())
    config["contexts"].append(config["contexts"][0] | {"name": "prod"})
    file.write_text(json.dumps(config).replace(old, new))
    assert renewed() == ("the context work", "team", "fresh")


def test_a_pods_own_credentials_are_the_last_resort(configure, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("t")
    (tmp_path / "namespace").write_text("jobs")
    monkeypatch.setattr(kubeconfig, "POD_CREDENTIALS", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    context = kubeconfig.read_context(None)
    assert (context.namespace, context.cluster["server"]) == ("jobs", "https://[::1]:443")
    configure()
    assert kubeconfig.read_context(None).name == "work"
    assert kubeconfig.read_context(context.name) == context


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
    plain.answer(200, EMPTY)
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


def test_a_live_up_comes_before_the_kubeconfig_unless_a_context_is_named(tradewind, plain, secure, configure):
    configure()
    secure.stop()
    pretend_up(plain.url(""), os.getpid())
    plain.answer(200, EMPTY)
    assert tradewind(COMMAND).exit_code == 0
    assert f"cannot reach {secure.url('')}" in tradewind(f"{COMMAND} --context work").stderr
    assert len(plain.requests) == 1


def test_an_up_that_has_died_is_passed_over(tradewind, plain):
    with subprocess.Popen(["true"]) as process:
        pretend_up(plain.url(""), process.pid)
    assert "found no kubeconfig" in tradewind(COMMAND).stderr
    assert plain.requests == []


@pytest.mark.parametrize("line", ["dags list", "dags trigger x -n team -c {} -o json"])
def test_a_remote_command_loads_no_heavy_library(secure, configure, tmp_path, line):
    configure()
    secure.stop()
    source = "import sys; from tradewind.cli.main import app; app(standalone_mode=False); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", source, *line.split()], capture_output=True, text=True, cwd=tmp_path)
    loaded = set(done.stdout.split())
    assert ("cannot reach" in done.stderr, "urllib3" in loaded) == (True, True)
    assert not {"kubernetes", "aiohttp", "sqlalchemy", "fastapi", "rich"} & loaded
