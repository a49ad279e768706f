{{/* Takes (list $ COMPONENT). Holds no version, so it can go on Pods and volume claims. */}}
{{- define "tradewind.selector" -}}
app.kubernetes.io/name: tradewind
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "tradewind.labels" -}}
{{ include "tradewind.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "tradewind.postgres" }}{{ .Release.Name }}-postgres{{ end }}

{{- define "tradewind.fernetKeySecret" }}{{ .Release.Name }}-fernet-key{{ end }}

{{- define "tradewind.namespaces" }}{{ ternary "*" (join "," .Values.namespaces) .Values.clusterWide }}{{ end }}

{{/* Takes (list VARIABLE SECRET KEY). */}}
{{- define "tradewind.envFromSecret" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 }}}
{{- end }}

{{- define "tradewind.ownNamespaceEnv" -}}
- name: TRADEWIND_OWN_NAMESPACE
  valueFrom:
    fieldRef: {fieldPath: metadata.namespace}
{{- end }}

{{/* What every Pod of the chart has. Takes (list $ USER_ID VALUES), where VALUES holds the scheduling settings. */}}
{{- define "tradewind.podSettings" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ index . 1 }}
  runAsGroup: {{ index . 1 }}
  fsGroup: {{ index . 1 }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- $settings := pick (last .) "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
{{- range $name, $value := set $settings "imagePullSecrets" (first .).Values.imagePullSecrets }}
{{- if $value }}
{{ dict $name $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "tradewind.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* What every container of the controller's image has. Takes (list $ RESOURCES). */}}
{{- define "tradewind.container" -}}
{{- with (first .).Values.image -}}
image: {{ printf "%s:%s" .repository .tag | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ last . | toJson }}
{{ include "tradewind.containerSecurity" . }}
{{- end }}

{{/*
Makes the database's password unless it exists. A template cannot: it would differ at each rendering.
Every Pod that reads the Secret runs this first, so that the kubelet never backs off for want of it.
Takes (list $ RESOURCES).
*/}}
{{- define "tradewind.ensurePassword" -}}
- name: password
  args: [install, ensure-password, {{ include "tradewind.postgres" (first .) | quote }}]
  env:
    {{- include "tradewind.ownNamespaceEnv" . | nindent 4 }}
  {{- include "tradewind.container" . | nindent 2 }}
{{- end }}
