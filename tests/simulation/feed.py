"""Between the resources and the engine: news that comes late, twice or only with a relist, and statuses that lag."""

from datetime import timedelta
from functools import partial

from tradewind.definition.parse import parse_spec
from tradewind.engine.resource import Resource
from tradewind.engine.status.conditions import finish


class Feed:
    """Lasts as long as one engine."""

    def __init__(self, simulation):
        self._tw = simulation
        self._deleted = {}  # -> whether it showed its end
        self._unshown, self._writing = {}, False

    def changed(self, key):
        for delay in self._tw.faults.deliveries("resource events", needed=True):
            self._tw.agenda.add(delay, f"news of {key.kind} {key.name}", partial(self._deliver, key))

    def deleted(self, key, last_status):
        self._deleted.setdefault(key, "endDate" in last_status)
        self.changed(key)

    def show_soon(self, views):
        agenda = self._tw.agenda
        self._unshown |= {view.key: view for view in views}
        agenda.add_once(timedelta(seconds=1), "status is due", lambda: agenda.spawn("status", self._show()))

    def _deliver(self, key):
        """The resource as it is by now, so edits in between are never seen."""
        tw = self._tw
        if key in self._deleted:
            tw.engine.remove(key, showed_its_end=self._deleted.pop(key))
        if (resource := tw.resources.get(key)) and not resource.mirror:
            tw.engine.put(resource.with_evidence(tw.statuses.get(key, {})))

    async def _show(self):
        """As on a cluster, a status is worked out beside the loop, and written some time after the next commit."""
        tw = self._tw
        while self._unshown and not self._writing:
            due, self._unshown, self._writing = self._unshown, {}, True
            statuses = [(view, view.resource, status) for view in due.values() if (status := view.status())]
            await tw.engine.committed()
            for view, resource, status in statuses:
                key = view.key
                tw.faults.point("before a status")
                if view.needs_mirror:
                    self._mirror(view)
                present = tw.resources.get(key)
                if present and (resource is None or resource.uid == present.uid):
                    generation = (resource or present).generation
                    tw.statuses[key] = finish(status, generation, tw.statuses.get(key, {}), tw.now)
                    tw.judge.showing(key, tw.statuses[key])
            self._writing = False

    def _mirror(self, view):
        view.note_mirror()
        run = view.run
        spec = parse_spec("DAGRun", {"dagId": run.dag_id, "runId": run.run_id})
        mirror = Resource(key=view.key, created_at=self._tw.now, value=spec, mirror=True)
        self._tw.resources.setdefault(view.key, mirror)
