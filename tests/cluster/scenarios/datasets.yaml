apiVersion: tradewind.dev/v1alpha1
kind: Dataset
metadata: {name: orders}
spec: {uri: "s3://lake/orders"}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: both-inputs}
spec:
  datasets: {all: [orders, prices]}
  tasks:
    - {id: nothing, empty: {}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: one-input}
spec:
  datasets: {all: [orders], runs: each}
  tasks:
    - {id: nothing, empty: {}}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: orders}
spec:
  schedule: "0 7 * * *"
  timezone: Asia/Seoul
  startDate: "2024-03-01"
  endDate: "2024-03-05"
  catchup: true
  tasks:
    - id: produce
      outlets: [orders]
      bash: |
        wget -qO- http://<server>/gate/orders
        case {{ ds_local }} in *-03) exit 1 ;; *-04) exit 99 ;; esac
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: prices}
spec:
  schedule: "0 7 * * *"
  timezone: Asia/Seoul
  startDate: "2024-03-01"
  endDate: "2024-03-02"
  catchup: true
  tasks:
    - {id: produce, outlets: [prices], bash: "wget -qO- http://<server>/gate/prices"}
