"""The address of each page. Names that may hold a slash go in the query, which no proxy tidies."""

from functools import lru_cache
from urllib.parse import quote, urlencode

from tradewind.store.records import UNMAPPED
from tradewind.web.roots import ROOT


class Links:
    def __init__(self, root: str, namespace: str) -> None:
        self._root = f"{root}/{segment(namespace)}"

    def page(self, path: str, **query: object) -> str:
        return with_query(f"{self._root}/{path}", query)

    def dag(self, dag_id: str, leaf: str = "", **query: object) -> str:
        return self.page(f"dags/{segment(dag_id)}{leaf}", **query)

    def run(self, dag_id: str, run_id: str, leaf: str = "", **query: object) -> str:
        return self.dag(dag_id, f"/runs/{segment(run_id)}{leaf}", **query)

    def task(
        self, dag_id: str, run_id: str, task_id: str, map_index: int | None = None, leaf: str = "", **query: object
    ) -> str:
        index = None if map_index == UNMAPPED else map_index
        return self.run(dag_id, run_id, f"/tasks/{segment(task_id)}{leaf}", map_index=index, **query)

    def dataset(self, uri: str) -> str:
        return self.page("dataset", uri=uri)


@lru_cache(maxsize=4096)
def segment(name: str) -> str:
    return quote(name, safe=":")


def with_query(path: str, query: dict[str, object]) -> str:
    """Leaves out what is None or empty, and repeats the name for each item of a list."""
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def local_or(address: str, otherwise: str) -> str:
    """For an address that a form names, which must not lead to another site."""
    return address if address.startswith(f"{ROOT}/") else otherwise
