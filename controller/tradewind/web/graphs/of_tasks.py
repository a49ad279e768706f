"""A DAG's tasks as a picture, with or without the states of a run."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from tradewind.definition.model import Dag
from tradewind.scheduling.states import FINISHED, TaskState
from tradewind.web.graphs.picture import Box, Frame, Picture, nearest
from tradewind.web.views.outline import Folding, Group, tree
from tradewind.wording import counted

MOST_BOXES, MOST_SPAN, MOST_NEIGHBOURS = 1200, 8000, 60


@dataclass(frozen=True, slots=True)
class Scene:
    dag: Dag
    folding: Folding
    states: Mapping[str, TaskState]
    fan_outs: Mapping[str, Counter[TaskState | None]]
    focus: str | None
    task_address: Callable[[str], str]
    flipping_address: Callable[[list[str]], str]


def picture_of(scene: Scene) -> Picture:
    """A task in focus is shown with what is upstream and downstream of it. So is the first, if the whole is too big."""
    graph = scene.dag.graph
    if scene.focus is None:
        whole = _Painter(scene, None).paint()
        if len(whole.boxes) <= MOST_BOXES and whole.span() <= MOST_SPAN:
            return whole
    directions = (graph.upstream.__getitem__, graph.downstream.__getitem__)
    return _Painter(scene, nearest(scene.focus or graph.order[0], directions, MOST_NEIGHBOURS)).paint()


class _Painter:
    def __init__(self, scene: Scene, only: Collection[str] | None) -> None:
        self._scene, self._only = scene, only
        self._picture = Picture(left_out=0 if only is None else len(scene.dag.tasks) - len(only))
        self._box_of: dict[str, int] = {}

    def paint(self) -> Picture:
        graph, box_of = self._scene.dag.graph, self._box_of
        self._add_members(tree(self._scene.dag), None)
        for task_id, head in box_of.items():
            for parent in graph.upstream[task_id]:
                if (tail := box_of.get(parent, head)) != head:
                    pair = parent in graph.setups and task_id in graph.teardowns
                    self._picture.arrows[tail, head] = "dashed" if pair else ""
        return self._picture

    def _add_members(self, group: Group, frame: int | None) -> None:
        scene, picture = self._scene, self._picture
        for member in group.members:
            task_ids = [member] if isinstance(member, str) else member.task_ids
            if self._only is not None and not any(each in self._only for each in task_ids):
                continue
            if isinstance(member, str):
                self._add(self._task(member), task_ids, frame)
                continue
            address = scene.flipping_address(scene.folding.flipping(member))
            if self._only is not None or scene.folding.is_open(member):
                picture.frames.append(Frame(member.name, address, frame))
                self._add_members(member, len(picture.frames) - 1)
            else:
                note = f"+ {counted(len(task_ids), 'task')}"
                self._add(Box(member.name, note, address, "group", member.state(scene.states)), task_ids, frame)

    def _add(self, box: Box, task_ids: list[str], frame: int | None) -> None:
        box.frame = frame
        self._box_of.update(dict.fromkeys(task_ids, len(self._picture.boxes)))
        self._picture.boxes.append(box)

    def _task(self, task_id: str) -> Box:
        scene = self._scene
        task = scene.dag.tasks[task_id]
        note = task.call.operator.name if task.call else task.body.field
        if counts := scene.fan_outs.get(task_id):
            note += f" · {sum(counts[state] for state in FINISHED):,}/{counts.total():,} done"
        elif task.expand is not None:
            note += " · fans out"
        return Box(
            task_id.removeprefix(f"{task.group}."),
            note,
            scene.task_address(task_id),
            "task" if task.expand is None else "stack",
            scene.states.get(task_id),
            task.call.operator.spec.color if task.call else None,
            chosen=task_id == scene.focus,
        )
