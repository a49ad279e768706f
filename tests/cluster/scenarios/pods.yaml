apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: held-up}
spec:
  tasks:
    - {id: missing_image, image: "<server>/missing:1", bash: exit 0}
    - id: missing_secret
      bash: exit 0
      pod:
        envFrom: [{secretRef: {name: no-such-secret}}]
    - id: unschedulable
      bash: exit 0
      pod: {nodeSelector: {no-such-label: "true"}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: held-up}
spec: {dagId: held-up}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: hopeless}
spec:
  tasks:
    - {id: malformed_image, image: UPPER/Case::1, retries: 3, bash: exit 0}
    - id: refused
      retries: 3
      bash: exit 0
      pod: {priorityClassName: no-such-class}
    - id: unschedulable
      pendingTimeout: 20s
      bash: exit 0
      pod: {nodeSelector: {no-such-label: "true"}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: hopeless}
spec: {dagId: hopeless}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: sidecar}
spec:
  tasks:
    - id: main
      bash: echo done
      pod:
        terminationGracePeriodSeconds: 1
        containers: [{name: proxy, image: "busybox:local", command: [sleep, "3600"]}]
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: sidecar}
spec: {dagId: sidecar}
