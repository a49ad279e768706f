# A DAG that runs each morning, and a DAGRun that also runs it at once.
#
#   kubectl apply -f examples/hello.yaml
#   kubectl wait dagrun/hello-now --for=condition=Succeeded --timeout=2m
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: hello}
spec:
  schedule: "0 7 * * *"
  timezone: Europe/Berlin
  params: {greeting: hello}
  tasks:
    - id: count
      bash: echo 42
    - id: greet
      dependsOn: [count]
      bash: echo "{{ params.greeting }}, {{ ti.xcom_pull('count') }} rows for {{ ds }}"
---
apiVersion: tradewind.dev/v1alpha1
kind: DAGRun
metadata: {name: hello-now}
spec:
  dagId: hello
  conf: {greeting: good morning}
