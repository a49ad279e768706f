apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: nightly}
spec:
  schedule: "0 7 * * *"
  timezone: Asia/Seoul
  startDate: "2024-03-01"
  endDate: "2024-03-02"
  catchup: true
  tasks:
    - {id: report, bash: "wget -qO- http://<server>/gate/nightly-{{ ds_local }}"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: week}
spec:
  schedule: "@daily"
  startDate: "2024-03-01"
  endDate: "2024-03-07"
  catchup: true
  maxActiveRuns: 1
  tasks:
    - {id: nothing, empty: {}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: ticking}
spec:
  schedule: "@every 2s"
  tasks:
    - {id: nothing, empty: {}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: endless}
spec:
  tasks:
    - {id: wait, bash: "wget -qO- http://<server>/gate/never"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: endless}
spec: {dagId: endless}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: instant}
spec:
  tasks:
    - {id: nothing, empty: {}}
