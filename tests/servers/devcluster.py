"""The cluster that `make cluster` made, which is the only one that tests and benchmarks use."""

import os
import shutil
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

from kubernetes.client.configuration import Configuration
from kubernetes.config.kube_config import load_kube_config

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / ".cluster"
KUBECONFIG = FOLDER / "kubeconfig"


@dataclass(frozen=True)
class Endpoint:
    """What any HTTP client needs to call the API server as its administrator."""

    server: str
    tls: ssl.SSLContext
    headers: dict[str, str]


def endpoint() -> Endpoint:
    configuration = Configuration()
    load_kube_config(str(KUBECONFIG), client_configuration=configuration, persist_config=False)  # type: ignore[no-untyped-call]
    tls = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    if configuration.cert_file:
        tls.load_cert_chain(configuration.cert_file, configuration.key_file)
    token = configuration.get_api_key_with_prefix("BearerToken")
    return Endpoint(configuration.host, tls, {"Authorization": token} if token else {})


def host_ip() -> str:
    """The address at which Pods reach this machine."""
    return (FOLDER / "host-ip").read_text().strip()


def find_program(name: str) -> str | None:
    """The cluster's own kubectl or helm, else the one on PATH."""
    return shutil.which(name, path=FOLDER / "bin") or shutil.which(name)


def environment() -> dict[str, str]:
    return {**os.environ, "KUBECONFIG": str(KUBECONFIG)}


def tag_image(image: str, tag: str) -> None:
    """On the node, as a pull would after the tag had moved in its registry."""
    ctr = [str(ROOT / "hack/dev-cluster"), "node", "ctr", "--namespace", "k8s.io", "images"]
    listed = subprocess.run([*ctr, "list", "--quiet"], check=True, capture_output=True, text=True).stdout.split()
    whole = next(name for name in listed if name.endswith(f"/{image}"))
    subprocess.run([*ctr, "tag", "--force", whole, whole.removesuffix(image) + tag], check=True, capture_output=True)
