# Run on a laptop, in Pods and on workers. The tests put a pool in place of `none`.
apiVersion: tradewind.dev/v1alpha1
kind: Variable
metadata: {name: files-token}
spec: {value: canary-4417, sensitive: true}
---
apiVersion: tradewind.dev/v1alpha1
kind: DAG
metadata: {name: files}
spec:
  defaultArgs: {workerPool: none}
  tasks:
    - id: extract
      bash: |
        mkdir -p parts/empty; seq 300000 > 'the orders é.csv'; echo junk > junk; : > parts/nothing
        printf '#!/bin/sh\necho ran' > parts/tool; chmod +x parts/tool; ln -s ../junk parts/link; echo done
      outputs: ["*.csv", parts]
    - id: split
      expand: {line: [1, 2]}
      inputs: extract
      bash: sed -n {{ item.line }}p extract/*.csv > line
      outputs: line
    - id: join
      inputs: [split, extract]
      bash: echo $(cat split/0/line split/1/line extract/parts/link) $(extract/parts/tool) $(ls extract extract/parts)
    - id: no_shell
      inputs: extract
      container: {command: [cp, extract/the orders é.csv, copy.csv]}
      outputs: copy.csv
    - id: count
      inputs: no_shell
      outputs: count.txt
      python:
        source: |
          from pathlib import Path
          Path("count.txt").write_text(str(len(Path("no_shell/copy.csv").read_text().split())))
          return {"file": Path("count.txt"), "bytes": bytes(range(256)) * 9000, "rows": 3}
    - id: receive
      dependsOn: [count, large_result]
      python:
        kwargs: {given: "{{ ti.xcom_pull('count') }}", numbers: "{{ ti.xcom_pull('large_result') }}"}
        source: return [given["file"].read_text(), given["bytes"] == bytes(range(256)) * 9000, sum(numbers)]
    - id: large_result
      outputs: []
      bash: echo "[$(seq 299999 | tr '\n' ,)1]" > "$TRADEWIND_OUTPUT"
    - {id: forgets, bash: touch other, outputs: [report.pdf]}
    - {id: escapes, bash: ln -s /etc/passwd users, outputs: [users]}
    - {id: fails, bash: touch half; exit 3, outputs: [half]}
    - {id: after_failure, inputs: fails, triggerRule: all_done, bash: 'echo "[$(ls)]"'}
    - {id: with_secret, bash: "echo {{ var.value['files-token'] }} > token", outputs: token}
    - {id: prints_secret, inputs: with_secret, bash: cat with_secret/token}
