{{- if .Values.networkPolicy.enabled }}
{{- $controllers := dict "podSelector" (dict "matchLabels" (include "tradewind.selector" (list . "controller") | fromYaml)) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tradewind.labels" (list . "controller") | nindent 4 }}
spec:
  {{- toYaml $controllers | nindent 2 }}
  policyTypes: [Ingress]
  ingress:
    # No selector matches the API server's proxy, so this is open until its addresses are given.
    - ports: [{port: api, protocol: TCP}, {port: workers, protocol: TCP}]
      {{- with .Values.networkPolicy.apiFrom }}
      from:
        - {{ toJson $controllers }}
        - podSelector:
            matchLabels: {tradewind.dev/instance: {{ $.Release.Name | quote }}}
          {{- if $.Values.clusterWide }}
          namespaceSelector: {}
          {{- else }}
          namespaceSelector:
            matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson $.Values.namespaces }}}]
          {{- end }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- /* An empty `from` would admit everyone. The kubelet's probes need no rule. */}}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: metrics, protocol: TCP}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
{{- if .Values.postgres.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tradewind.postgres" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tradewind.labels" (list . "postgres") | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tradewind.selector" (list . "postgres") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: postgres, protocol: TCP}]
      from:
        - {{ toJson $controllers }}
{{- end }}
{{- end }}
