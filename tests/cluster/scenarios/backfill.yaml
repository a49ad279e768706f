apiVersion: tradewind.dev/v1alpha1
kind: Backfill
metadata: {name: april}
spec:
  dagId: daily
  startDate: "2023-04-01"
  endDate: "2023-04-02"
  resetDagruns: true
  conf: {note: {any: [1, shape]}}
