# `defaultArgs` holds for every task, and a task's own value wins: `load` has an SLA of 1m and no retries.
# A field of the DAG, such as `schedule` or `onSlaMiss`, is refused there.
#
#   tradewind run examples/default-args.yaml
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: default-args}
spec:
  schedule: "@daily"
  defaultArgs:
    sla: 70s
    retries: 2
    retryDelay: 30s
    env: {DAY: "{{ ds }}"}
  tasks:
    - id: extract
      bash: echo "extracting $DAY, with {{ task.retries }} retries"
    - id: load
      dependsOn: [extract]
      sla: 1m
      retries: 0
      bash: echo "loading $DAY, with {{ task.retries }} retries"
