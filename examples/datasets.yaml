# Two producers, and consumers that need no schedule: one follows the first producer, the other waits for both.
# A failed or skipped producer emits nothing, and adding a consumer changes no producer.
#
#   tradewind run examples/datasets.yaml
apiVersion: tradewind.dev/v1alpha1
kind: Dataset
metadata: {name: orders}
spec:
  uri: s3://shop/orders
  freshness: 26h
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: export-orders}
spec:
  schedule: "0 7 * * *"
  timezone: Asia/Seoul
  tasks:
    - id: export
      bash: echo "orders for {{ ds_local }}"
      outlets: [orders]
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: export-refunds}
spec:
  schedule: "0 7 * * *"
  timezone: Asia/Seoul
  tasks:
    - id: export
      bash: sleep 1; echo "refunds for {{ ds_local }}"
      outlets: [refunds]  # a key needs no Dataset resource
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: index-orders}
spec:
  datasets: {all: [orders]}
  tasks:
    - id: index
      bash: echo "indexing for {{ run_id }}"
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: net-sales}
spec:
  datasets: {all: [orders, refunds]}
  tasks:
    - id: report
      bash: |
        {% for uri, events in triggering_dataset_events.items() %}
        echo {{ uri }} from {{ events[-1].source_dag_id }}
        {% endfor %}
