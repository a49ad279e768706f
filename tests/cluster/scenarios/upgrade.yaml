apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: across}
spec:
  tasks:
    - id: script
      bash: |
        echo "before {{ var.value.token }}"
        python3 -c 'from urllib.request import urlopen; urlopen("http://<server>/gate/script")'
        echo after
        echo {{ var.value.token }} > "$TRADEWIND_OUTPUT"
    - id: restartable
      restartable: true
      python: &gated
        source: |
          from urllib.request import urlopen
          from tradewind.sdk import get_context
          urlopen("http://<server>/gate/" + get_context()["ti"].task_id)
          return 7
    - id: once
      python: *gated
    - id: defers
      python:
        kwargs: {job: ""}
        source: |
          from tradewind.sdk import Defer
          if not job:
              raise Defer({"approval": True}, kwargs={"job": "j-1"})
          return job
    - id: old_image
      dependsOn: [script, restartable, defers]
      image: <old-image>
      outlets: [second]
      python:
        kwargs: {parts: "{{ ti.xcom_pull(['script', 'restartable', 'defers']) }}"}
        source: |
          from urllib.request import urlopen
          urlopen("http://<server>/received/" + "/".join(map(str, parts)))
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: consumer}
spec:
  datasets: {all: [first, second]}
  tasks: [{id: only, empty: {}}]
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: across}
spec: {dagId: across}
