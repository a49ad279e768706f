# The released commit begins this work and today's code finishes it, so it uses only what both accept.
# A task that waits for the file `upgraded` is still running at the upgrade. Each finished step leaves a line in `done`.
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: history}
spec:
  tasks:
    - {id: short, bash: "echo short >> done; echo 'naïve 한글'; echo {{ dag_run.conf.answer }}"}
    - {id: slow, bash: "echo one; sleep 1.2; echo two; sleep 1.2; echo three"}
    - {id: long, bash: seq 2000000}
    - {id: secret, bash: "echo {{ var.value.stored }}"}
    - {id: skipped, bash: exit 99}
    - {id: late, sla: 1s, wait: {duration: 2s}}
    - id: fails
      dependsOn: [secret]
      retries: 1
      retryDelay: 1s
      emailOnRetry: false
      email: [oncall@example.com]
      bash: echo last words of try {{ ti.try_number }}; test -e upgraded && echo {{ ti.xcom_pull('secret') }} >> done
    - {id: large, python: {source: "return 'é' * 20000"}}
    - id: keyed
      python:
        source: |
          import tradewind.sdk
          tradewind.sdk.get_context()["ti"].xcom_push("rows", {"sales": [1, 2.5, None]})
          return tradewind.sdk.__file__
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: open}
spec:
  maxActiveRuns: 1
  tasks:
    - {id: first, bash: "echo first of {{ run_id }} >> done; echo {{ var.value.sealed }}"}
    - id: running
      dependsOn: [first]
      restartable: true
      bash: echo holding {{ conn.warehouse.password }} here; until [ -e upgraded ]; do sleep 1; done
    - id: last
      dependsOn: [running]
      bash: echo {{ run_id }} as stored got {{ ti.xcom_pull('first') }} {{ var.value.sealed }} >> done
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: deferred}
spec:
  tasks:
    - id: python
      outlets: [exports]
      python:
        kwargs: {job: ""}
        source: |
          from tradewind.sdk import Defer, Variable, get_context
          import tradewind.sdk
          if not job:
              print("submitting")
              get_context()["ti"].xcom_push("token", Variable.get("stored"))
              get_context()["outlet_events"]["exports"].extra["rows"] = 7
              raise Defer({"approval": True}, kwargs={"job": Variable.get("stored")})
          print("resumed with", job)
          print("resumed with", job, get_context()["ti"].xcom_pull("python", key="token"), file=open("done", "a"))
          return tradewind.sdk.__file__
    - {id: approval, wait: {approval: true}}
    - id: http
      wait:
        http: {url: "{{ var.value.server }}", headers: {X-Token: "{{ var.value.stored }}"}, pokeInterval: 1s}
    - {id: external, wait: {externalTask: {dagId: fan, taskId: gather}}}
    - {id: trigger, triggerDag: {dagId: child, runId: child, wait: true}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: child}
spec:
  tasks:
    - {id: look, restartable: true, sensor: {pokeInterval: 1s}, bash: test -e upgraded && echo child >> done}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: fan}
spec:
  tasks:
    - id: list
      bash: echo '[1, 2, 3, 4]' > "$TRADEWIND_OUTPUT"
    - id: square
      dependsOn: [list]
      pool: narrow
      restartable: true
      expand: {number: "{{ ti.xcom_pull('list') }}"}
      bash: |
        until [ {{ item.number }} -lt 3 -o -e upgraded ]; do sleep 1; done
        echo square {{ item.number }} >> done
        expr {{ item.number }} '*' {{ item.number }}
    - {id: gather, dependsOn: [square], bash: "echo squares {{ ti.xcom_pull('square') | join('-') }} >> done"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: scheduled}
spec:
  schedule: "@daily"
  startDate: "2024-03-01"
  endDate: "2024-03-04"
  catchup: true
  maxActiveRuns: 1
  tasks:
    - id: load
      restartable: true
      bash: until [ {{ ds }} = 2024-03-01 -o -e upgraded ]; do sleep 1; done; echo scheduled {{ ds }} >> done
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: backfilled}
spec:
  schedule: "@daily"
  startDate: "2999-01-01"
  tasks:
    - id: load
      restartable: true
      bash: until [ {{ ds }} = 2023-05-01 -o -e upgraded ]; do sleep 1; done; echo backfilled {{ ds }} >> done
---
apiVersion: tradewind.dev/v1alpha1
kind: Backfill
metadata: {name: may}
spec: {dagId: backfilled, startDate: "2023-05-01", endDate: "2023-05-04", maxActiveRuns: 1}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: producer}
spec:
  tasks:
    - id: produce
      outlets: [orders]
      python:
        source: |
          from tradewind.sdk import get_context
          get_context()["outlet_events"]["orders"].extra["rows"] = 3
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: produce}
spec: {dagId: producer, runId: r}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: consumer}
spec:
  datasets: {all: [orders, exports]}
  tasks:
    - id: consume
      bash: >-
        echo consumed {{ triggering_dataset_events['orders'][0].extra.rows }}
        {{ triggering_dataset_events['exports'][0].extra.rows }} >> done
