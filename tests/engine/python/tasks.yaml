apiVersion: v1
kind: Secret
metadata:
  name: canaries
  labels: {tradewind.dev/readable: "true"}
stringData: {token: canary-token, password: canary-password, extra: '{"key": "canary-extra"}', given: canary-given}
---
apiVersion: tradewind.dev/v1alpha1
kind: Variable
metadata: {name: token}
spec:
  valueFrom: {secretKeyRef: {name: canaries, key: token}}
---
apiVersion: tradewind.dev/v1alpha1
kind: Variable
metadata: {name: given}
spec:
  valueFrom: {secretKeyRef: {name: canaries, key: given}}
---
apiVersion: tradewind.dev/v1alpha1
kind: Variable
metadata: {name: limits}
spec: {value: '{"rows": 5}'}
---
apiVersion: tradewind.dev/v1alpha1
kind: Connection
metadata: {name: warehouse}
spec:
  type: postgres
  host: db.test
  port: 5432
  login: loader
  passwordFrom: {secretKeyRef: {name: canaries, key: password}}
  extraFrom: {secretKeyRef: {name: canaries, key: extra}}
---
apiVersion: tradewind.dev/v1alpha1
kind: Dataset
metadata: {name: sales}
spec: {uri: "s3://lake/sales"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: d}
spec:
  params: {num: 1}
  defaultArgs: {retryDelay: 0}
  tasks:
    - id: typed
      python:
        kwargs: {num: "{{ params.num }}", text: "{{ params.text }}", nested: {days: ["{{ ds }}", 7]}}
        source: return [num + 1, text, nested]
    - {id: by_name, python: {callable: "jobs:by_name", kwargs: {amount: 3, params: mine}}}
    - {id: whole_context, python: {callable: "jobs:whole_context", kwargs: {bonus: 10}}}
    - {id: library, python: {callable: "json:dumps", kwargs: {obj: [1]}}}
    - {id: awaited, python: {callable: "jobs:awaited"}}
    - id: writes_output
      python:
        source: |
          import os, pathlib
          pathlib.Path(os.environ["TRADEWIND_OUTPUT"]).write_text('{"a": 1}')
    - id: in_a_child
      python:
        source: |
          import subprocess, sys
          code = "from tradewind.sdk import Variable; print(Variable.get('limits'))"
          return subprocess.check_output([sys.executable, "-c", code], text=True)

    - {id: raises, python: {callable: "jobs:divide", kwargs: {by: 0}}, retries: 1}
    - id: raises_in_source
      python:
        source: |
          from tradewind.sdk import Variable
          Variable.get("nothing")
    - {id: skips, python: {source: "from tradewind.sdk import SkipTask\nraise SkipTask('no rows today')"}}
    - {id: fails, python: {source: "from tradewind.sdk import FailTask\nraise FailTask('bad input')"}, retries: 3}
    - {id: misspelt_pull, python: {source: "from tradewind.sdk import get_context\nget_context()['ti'].xcom_pull('tpyed')"}}
    - id: not_finite
      outlets: [means]
      python:
        source: |
          from tradewind.sdk import Defer, get_context
          context = get_context()
          if "kept" not in globals():
              context["ti"].xcom_push("least", float("-inf"))
              raise Defer({"duration": "0.01s"}, kwargs={"kept": float("nan")})
          context["outlet_events"]["means"].extra = {"mean": kept}
          return [kept, float("inf")]
    - id: reads_not_finite
      dependsOn: [not_finite]
      inlets: [means]
      expand: {number: "{{ ti.xcom_pull('not_finite') }}"}
      python:
        kwargs: {given: "{{ item.number }}"}
        source: |
          from tradewind.sdk import get_context
          context = get_context()
          least, [event] = context["ti"].xcom_pull("not_finite", key="least"), context["inlet_events"]["means"]
          return repr([given, least, event.extra["mean"]])
    - id: fans_out_over_a_secret
      expand: {word: "{{ [var.value.given | upper] }}"}
      python:
        source: |
          from tradewind.sdk import get_context
          print("the item is", word := get_context()["item"]["word"])
          return [word.isupper(), len(word)]
    - {id: exits, python: {source: raise SystemExit(99)}}
    - {id: not_json, python: {source: return object()}}
    - {id: discarded, python: {source: return object()}, doXcomPush: false}
    - {id: largest, python: {source: "return 'x' * (2**20 - 2)"}}
    - {id: larger, python: {source: "return 'x' * (2**20 - 1)"}}
    - {id: no_module, python: {callable: "nowhere:f"}}
    - id: stopped
      python:
        source: |
          import signal
          from tradewind.sdk import Variable
          try:
              signal.raise_signal(signal.SIGTERM)
          finally:
              print("cleaning up with", Variable.get("nothing", "the task API"))
              return "done"

    - id: values
      python:
        kwargs: {given: "{{ var.value.given }}"}
        source: |
          from tradewind.sdk import Connection, Variable, get_context
          token, db = Variable.get("token"), Connection.get("warehouse")
          print("printed", given, token, db.password, db.extra)
          ti = get_context()["ti"]
          ti.xcom_push("plain", [Variable.get("limits", deserialize_json=True), Variable.get("nothing", None)])
          ti.xcom_push("db", [db.conn_id, db.type, db.host, db.port, db.schema, db.login])
          return f"Bearer {token}"
    - id: pulls
      dependsOn: [values]
      python:
        source: |
          from tradewind.sdk import get_context
          ti = get_context()["ti"]
          header = ti.xcom_pull("values")
          print("pulled", header)
          return [len(header), ti.xcom_pull("values", key="db")[2], ti.xcom_pull(key="absent", default=0)]
    - id: template_pulls
      dependsOn: [values]
      bash: echo {{ ti.xcom_pull('values', key='db')[3] }} {{ ti.xcom_pull(key='plain')[0].rows }}

    - id: squares
      expand: {num: [2, 3]}
      python:
        kwargs: {num: "{{ item.num }}"}
        source: |
          from tradewind.sdk import get_context
          get_context()["ti"].xcom_push("of", num)
          return num * num
    - id: total
      dependsOn: [squares]
      python:
        kwargs: {squares: "{{ ti.xcom_pull('squares') }}", of: "{{ ti.xcom_pull('squares', key='of') }}"}
        source: return [sum(squares), of]
    - {id: chooses, branch: true, python: {source: "return 'left'"}}
    - {id: left, dependsOn: [chooses], empty: {}}
    - {id: right, dependsOn: [chooses], empty: {}}
    - id: senses
      sensor: {pokeInterval: 10ms}
      python:
        kwargs: {folder: "{{ params.folder }}"}
        source: |
          from pathlib import Path
          if (flag := Path(folder, "poked")).exists():
              return "second poke"
          flag.touch()

    - {id: defers, params: {size: 1, then: nowhere}, python: {callable: "jobs:Submit", kwargs: {then: collect}}}
    - {id: defers_to_nothing, python: {callable: "jobs:Submit", kwargs: {then: nowhere}}}
    - {id: misspelt_wait, python: {source: "from tradewind.sdk import Defer\nraise Defer({'duraton': 1})"}}

    - id: produces
      outlets: [sales]
      python:
        source: |
          from tradewind.sdk import Variable, get_context
          get_context()["outlet_events"]["sales"].extra = {"rows": 12, "via": f"t={Variable.get('token')}"}
      onSuccess:
        - python: {source: "return f'{task} is done'", kwargs: {task: "{{ ti.task_id }}"}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: consumer}
spec:
  datasets: {all: [sales]}
  tasks:
    - id: reads
      python:
        kwargs: {rows: "{{ triggering_dataset_events['sales'][0].extra.rows }}"}
        source: |
          from tradewind.sdk import get_context
          [event] = get_context()["triggering_dataset_events"]["sales"]
          return [rows, event.extra, event.uri, event.logical_date.year]
