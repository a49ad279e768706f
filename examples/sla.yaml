# Takes 110 s. All four tasks succeed, and three miss their SLA: `publish` at 30 s, before it has started, then
# `transform` and `load` together at 70 s. With `slaFrom: taskStart` in defaultArgs, none would.
#
#   tradewind run examples/sla.yaml
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: sla}
spec:
  schedule: "@hourly"
  defaultArgs:
    sla: 70s
    email: [data@example.com]
  onSlaMiss:
    - bash: echo "late:" {{ missed_task_ids | join(', ') }}
  tasks:
    - id: extract
      bash: sleep 30
    - id: transform
      dependsOn: [extract]
      bash: sleep 60
    - id: load
      dependsOn: [transform]
      bash: sleep 10
    - id: publish
      dependsOn: [load]
      sla: 30s
      bash: sleep 10
