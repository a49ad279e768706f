"""Tells those who watch a namespace or a DAG that it has changed, so that they need not poll."""

import asyncio
import time
from collections.abc import Collection

# A namespace and a DAG id. None stands for its resources and stored values, and "" for what concerns no DAG's pages.
Topic = tuple[str, str | None]


class ChangeFeed:
    def __init__(self) -> None:
        # Counted from the clock, so that an revision of an earlier engine is out of date here.
        self.revision = self._first = time.time_ns()
        self.closed = False
        self._revisions: dict[Topic | str, int] = {}  # the latest of each topic, and of each namespace as a whole
        self._readers: dict[asyncio.Event, tuple[Topic | str, ...]] = {}

    def publish(self, topics: Collection[Topic]) -> None:
        """Once the changes are committed."""
        self.revision += 1
        for topic in topics:
            self._revisions[topic] = self._revisions[topic[0]] = self.revision
        for reader, subjects in self._readers.items():
            if self.latest(*subjects) == self.revision:
                reader.set()

    def latest(self, *subjects: Topic | str) -> int:
        return max(self._revisions.get(subject, self._first) for subject in subjects)

    async def after(self, revision: int, namespace: str, dag_id: str | None) -> None:
        """Wait for a change that this revision lacks: to the DAG or, with none named, to anything in the namespace."""
        subjects = (namespace,) if dag_id is None else ((namespace, dag_id), (namespace, None))
        if self.latest(*subjects) <= revision <= self.revision and not self.closed:
            reader = asyncio.Event()
            self._readers[reader] = subjects
            try:
                await reader.wait()
            finally:
                del self._readers[reader]

    def close(self) -> None:
        self.closed = True
        for reader in self._readers:
            reader.set()
