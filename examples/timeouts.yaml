# Takes a minute.
#
#   tradewind run examples/timeouts.yaml
---
# `slow` is stopped at 20 s, fails and mails. `tidy` runs anyway, and as the last task makes the run succeed.
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: task-timeout}
spec:
  dagrunTimeout: 1m
  defaultArgs:
    executionTimeout: 20s
    email: [data@example.com]
  tasks:
    - id: slow
      bash: sleep 30
    - id: tidy
      dependsOn: [slow]
      triggerRule: all_done
      bash: sleep 10
---
# No task is too slow, but the run is. At 60 s `second` is stopped and skipped, `third` keeps no state, the run
# fails, and the stopped task's addresses get one mail.
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: run-timeout}
spec:
  dagrunTimeout: 1m
  defaultArgs:
    executionTimeout: 40s
    email: [data@example.com]
  onFailure:
    - bash: echo {{ reason }}
  tasks:
    - id: first
      bash: sleep 35
    - id: second
      dependsOn: [first]
      bash: sleep 36
    - id: third
      dependsOn: [second]
      bash: exit 0
