apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: greet}
spec:
  params: {who: nobody}
  tasks:
    - {id: say, bash: "echo hello {{ params.who }}"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: reader}
spec:
  tasks:
    - {id: read, bash: "wget -qO- http://<server>/read/{{ var.value.cli_token }}/{{ var.json.cli_shape.a }}"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: naps}
spec:
  schedule: "*/10 * * * *"
  startDate: "2024-01-01T00:00:00Z"
  endDate: "2024-01-01T01:00:00Z"
  catchup: true
  tasks:
    - id: nap
      wait: {until: "{{ macros.datetime.utcnow() + macros.timedelta(hours=1) }}"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: again}
spec:
  tasks:
    - {id: work, bash: "echo try {{ ti.try_number }}; wget -qO /dev/null http://<server>/gate/again-{{ ti.try_number }}"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: again}
spec: {dagId: again}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: pruned}
spec:
  schedule: "@daily"
  startDate: "2024-03-01"
  endDate: "2024-03-05"
  catchup: true
  maxActiveRuns: 1
  tasks:
    - id: only_if_cleared
      wait: {until: "{{ '2999-01-01' if ti.try_number > 1 else '2000-01-01' }}"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: talker}
spec:
  tasks:
    - {id: talk, bash: "echo before; wget -qO /dev/null http://<server>/gate/talker; echo after"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: talker}
spec: {dagId: talker}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: stuck}
spec:
  tasks:
    - id: nowhere
      bash: exit 0
      pod: {nodeSelector: {no-such-label: "true"}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: stuck}
spec: {dagId: stuck}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: release}
spec:
  tasks:
    - id: sign_off
      wait:
        approval: {message: "Release {{ run_id }}?"}
    - {id: publish, dependsOn: sign_off, empty: {}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: release}
spec: {dagId: release}
