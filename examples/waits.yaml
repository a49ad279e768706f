# Seven caught-up runs that each wait five minutes with no Pod and no slot, and a release that waits for a person.
#
#   tradewind up examples/waits.yaml
#   tradewind triggers list
#   tradewind dags trigger release -r first
#   touch /tmp/release-ready
#   tradewind tasks approve release sign_off first
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata:
  name: five-minutes
spec:
  schedule: "*/10 * * * *"
  startDate: "2023-04-20T00:00"
  endDate: "2023-04-20T01:00"
  catchup: true
  tasks:
    - id: pause
      wait:
        until: "{{ macros.datetime.utcnow() + macros.timedelta(minutes=5) }}"  # rendered once
    - id: work
      dependsOn: [pause]
      bash: echo "{{ ts }} has waited"
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata:
  name: release
spec:
  tasks:
    - id: built
      bash: test -e /tmp/release-ready
      sensor: {pokeInterval: 5s, timeout: 1h}
    - id: sign_off
      wait:
        approval: {message: "Release {{ run_id }}?"}
        timeout: 1d
        softFail: true  # a rejection, or no answer, skips the release
    - id: publish
      dependsOn: [built, sign_off]
      bash: echo published
