{{- if .Values.postgres.enabled }}
{{- $name := include "tradewind.postgres" . }}
{{- include "tradewind.account" (dict "root" . "component" "postgres" "account" $name "rules" (include "tradewind.secretRules" (list $name))) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tradewind.labels" (list . "postgres") | nindent 4 }}
spec:
  selector:
    {{- include "tradewind.selector" (list . "postgres") | nindent 4 }}
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tradewind.labels" (list . "postgres") | nindent 4 }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels:
      {{- include "tradewind.selector" (list . "postgres") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tradewind.selector" (list . "postgres") | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: postgres
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false # the init container alone gets one
      {{- include "tradewind.podSettings" (list . 999 .Values.postgres) | nindent 6 }}
      initContainers:
        {{- include "tradewind.ensurePassword" (list . .Values.postgres.resources) | nindent 8 }}
          volumeMounts:
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      containers:
        - name: postgres
          image: {{ .Values.postgres.image | quote }}
          imagePullPolicy: IfNotPresent
          resources: {{ toJson .Values.postgres.resources }}
          {{- include "tradewind.containerSecurity" . | nindent 10 }}
          env:
            - {name: POSTGRES_USER, value: tradewind}
            {{- include "tradewind.envFromSecret" (list "POSTGRES_PASSWORD" $name "password") | nindent 12 }}
            # The C locale keeps indexes valid when the image's C library changes.
            - {name: POSTGRES_INITDB_ARGS, value: --encoding=UTF8 --locale=C --data-checksums}
            # Postgres must own its folder, and the volume's root belongs to root.
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
          ports:
            - {name: postgres, containerPort: 5432}
          # Over TCP, since the server that the image runs while it makes the database listens on a socket only.
          startupProbe:
            exec: &ready {command: [pg_isready, --quiet, --host=127.0.0.1, --username=tradewind]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 3600 # recovery after a crash must not be cut short
          readinessProbe:
            exec: *ready
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
  # Like the password's Secret, the claim is no part of the release, so the next install finds both.
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ .Values.postgres.storage }}}
        {{- with .Values.postgres.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- end }}
