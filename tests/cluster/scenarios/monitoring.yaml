# Something for every panel of the dashboard.
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: watched}
spec:
  tasks:
    - {id: work, bash: "true", pool: watched, outlets: [watched]}
    - {id: late, wait: {approval: true, timeout: 2s}, sla: 1s}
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
metadata: {name: unsound}
spec:
  tasks:
    - {id: a, empty: {}, dependsOn: [a]}
---
apiVersion: tradewind.dev/v1alpha1
kind: Pool
metadata: {name: watched}
spec: {slots: 1}
---
apiVersion: tradewind.dev/v1alpha1
kind: Dataset
metadata: {name: watched}
spec: {freshness: 1s}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: watched}
spec: {dagId: watched}
---
apiVersion: tradewind.dev/v1alpha1
kind: WorkerPool
metadata: {name: watched}
spec: {max: 1}
