apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: cached}
spec:
  tasks:
    - {id: in_pod, image: "moving:tag", cache: 1d, bash: echo ran}
    - {id: on_worker, workerPool: default, cache: 1d, bash: date +%N > made, outputs: made}
    - {id: reads, workerPool: default, inputs: on_worker, bash: cat on_worker/made}
