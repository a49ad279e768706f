apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: cycle}
spec:
  tasks:
    - {id: a, dependsOn: c, empty: {}}
    - {id: b, dependsOn: a, empty: {}}
    - {id: c, dependsOn: b, empty: {}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: unknown-upstream}
spec:
  tasks:
    - {id: extract, empty: {}}
    - {id: load, dependsOn: extarct, empty: {}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: twin-tasks}
spec:
  tasks:
    - {id: load, empty: {}}
    - {id: load, empty: {}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: edited}
spec:
  tasks:
    - {id: first, empty: {}}
    - {id: second, empty: {}}
