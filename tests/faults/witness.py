"""The server to which tasks report, so that what ran is known without asking Tradewind."""

import time
from dataclasses import dataclass

from aiohttp import web

from tests.servers.http import HttpServer

# Each defines `post PATH BODY`, and the attempt's name. A worker's image has Python and Bash, but no wget.
IN_A_POD = 'post() { wget -qO- --post-data "$2" "$WITNESS/$1"; }; attempt=$(hostname)'
ON_A_WORKER = r"""post() {
  address=${WITNESS#*//}; exec 3<>"/dev/tcp/${address/://}" || return
  printf 'POST /%s HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s' "$1" "$(expr length "$2")" "$2" >&3
  sed '1,/^\r$/d' <&3
}; attempt=${TRADEWIND_OUTPUT##*/}"""
# A script goes between these. Its execution's id is its first line of output and its result.
BEGIN = 'id=$(post begin "$WHO|$attempt|$GIVEN") || exit 70; echo "began $id"'
END = 'post end "$id" || exit 70; echo "$id"'
WHO = "{{ dag.dag_id }}|{{ run_id }}|{{ ts }}|{{ task.task_id }}|{{ ti.map_index }}|{{ ti.try_number }}"


@dataclass
class Execution:
    id: str
    dag: str
    run: str
    logical_date: str
    task: str
    index: int
    try_number: int
    pod: str  # the name of its attempt
    given: str  # what its templates passed in
    began: float
    ended: float | None = None


class Witness(HttpServer):
    def __init__(self, host):
        super().__init__(host)
        self.executions = []

    def count(self, task=None):
        return sum(task in (None, execution.task) for execution in self.executions)

    async def _handle(self, request):
        text = await request.text()
        if request.path == "/end":
            self.executions[int(text.removeprefix("x"))].ended = time.time()
            return web.Response()
        dag, run, date, task, index, try_number, pod, given = text.split("|")
        name = f"x{len(self.executions)}"
        self.executions.append(
            Execution(name, dag, run, date, task, int(index), int(try_number), pod, given, time.time())
        )
        return web.Response(text=name)
