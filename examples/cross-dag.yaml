# A report that waits for tasks of two other DAGs, and then triggers a fourth.
#
#   tradewind up examples/cross-dag.yaml
#   tradewind why report
#   tradewind dags dependencies
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata:
  name: orders
spec:
  schedule: "0 6 * * *"
  startDate: "2023-04-20"
  endDate: "2023-04-21"
  catchup: true
  tasks:
    - id: load
      bash: sleep 20; echo "orders of {{ ds }}"
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata:
  name: rates
spec:
  schedule: "0 5 * * *"
  startDate: "2023-04-20"
  endDate: "2023-04-21"
  catchup: true
  tasks:
    - id: fetch
      bash: sleep 10; echo "rates of {{ ds }}"
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata:
  name: report
spec:
  schedule: "0 6 * * *"
  startDate: "2023-04-20"
  endDate: "2023-04-21"
  catchup: true
  tasks:
    - id: orders_loaded
      wait:
        externalTask: {dagId: orders, taskId: load, failedStates: [failed]}
        timeout: 2h
    - id: rates_fetched
      wait:
        externalTask: {dagId: rates, taskId: fetch, executionDelta: 1h}  # its runs are dated an hour earlier
        timeout: 2h
    - id: count
      dependsOn: [orders_loaded, rates_fetched]
      bash: echo 42 > "$TRADEWIND_OUTPUT"
    - id: publish
      dependsOn: [count]
      triggerDag:
        dagId: publish
        runId: report-{{ ds }}
        conf: {rows: "{{ ti.xcom_pull('count') }}"}  # stays a number
        wait: true
        reset: true  # so that clearing the report publishes it again
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata:
  name: publish
spec:
  params: {rows: 0}
  tasks:
    - id: upload
      bash: echo "{{ params.rows + 1 }} lines, with the header"
