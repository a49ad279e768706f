"""A real, throw-away S3 server, MinIO, for tests and benchmarks."""

import itertools
import json
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.servers.ports import free_port

START_SECONDS = 90
THREADS = 8
INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tradewind/minio"


def find_minio() -> str | None:
    """The one on PATH, else the one that hack/install-minio installed."""
    return shutil.which("minio") or shutil.which("minio", path=INSTALLED)


class S3Server:
    """Use it as a context manager. For Pods to reach it, give `devcluster.host_ip()` as its host."""

    def __init__(self, host: str = "127.0.0.1") -> None:
        self.address = f"{host}:{free_port(host)}"
        self.url = f"http://{self.address}"
        self.login, self.password = "tradewind", secrets.token_hex(16)
        self.extra = json.dumps({"endpoint_url": self.url})  # with the two above, the fields of a Connection
        self.client = self.new_client(self.url)
        self._numbers = itertools.count(1)

    def __enter__(self) -> Self:
        if (program := find_minio()) is None:
            raise FileNotFoundError("MinIO is not installed: run hack/install-minio")
        self._folder = Path(tempfile.mkdtemp(prefix="tradewind-s3-"))
        environment = {
            "PATH": os.defpath,
            "HOME": str(self._folder),
            "MINIO_ROOT_USER": self.login,
            "MINIO_ROOT_PASSWORD": self.password,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        with (self._folder / "log").open("wb") as log:
            command = [program, "server", "--quiet", "--address", self.address, str(self._folder / "data")]
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            self._wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self._folder)

    def new_client(self, url: str) -> Any:
        config = Config(retries={"total_max_attempts": 1}, proxies={})
        session = boto3.Session(self.login, self.password, region_name="us-east-1")
        return session.client("s3", endpoint_url=url, config=config)

    def create_bucket(self, objects: Mapping[str, bytes] | None = None) -> str:
        """Make a bucket that holds `objects`, and return its name."""
        bucket = f"bucket-{next(self._numbers)}"
        self.client.create_bucket(Bucket=bucket)
        self.put(bucket, objects or {})
        return bucket

    def put(self, bucket: str, objects: Mapping[str, bytes]) -> None:
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(lambda key: self.client.put_object(Bucket=bucket, Key=key, Body=objects[key]), objects))

    def multiply(self, bucket: str, key: str, keys: Iterable[str]) -> None:
        """Copy a small object to many keys, on disk, where it is a folder. A request for each would take long."""
        root = self._folder / "data" / bucket
        for each in keys:
            shutil.copytree(root / key, root / each)

    def sizes(self, bucket: str, prefix: str = "") -> dict[str, int]:
        """Each key that starts with `prefix`, and its size."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return {entry["Key"]: entry["Size"] for page in pages for entry in page.get("Contents", ())}

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.client.list_buckets()
            except (BotoCoreError, ClientError):
                time.sleep(0.1)
            else:
                return
        raise RuntimeError(f"MinIO did not start:\n{(self._folder / 'log').read_text(errors='replace')}")


def environment_for(server: S3Server, bucket: str) -> dict[str, str]:
    """The variables that make the bucket Tradewind's storage."""
    return {
        "TRADEWIND_STORAGE_URL": f"s3://{bucket}/store",
        "AWS_ENDPOINT_URL": server.url,
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": server.login,
        "AWS_SECRET_ACCESS_KEY": server.password,
    }
