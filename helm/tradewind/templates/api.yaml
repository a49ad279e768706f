apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tradewind.labels" (list . "controller") | nindent 4 }}
spec:
  selector:
    {{- include "tradewind.selector" (list . "controller") | nindent 4 }}
  ports:
    - {name: api, port: 8000, targetPort: api}

{{- /* Tells the command line where the install is. */}}
{{- range include "tradewind.accessNamespaces" . | fromJsonArray }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tradewind-api
  namespace: {{ quote . }}
  labels:
    {{- include "tradewind.labels" (list $ "api") | nindent 4 }}
data:
  namespace: {{ $.Release.Namespace | quote }}
  service: {{ $.Release.Name | quote }}
{{- end }}

{{- /* Kubernetes has these two only at the cluster's level. They read and change nothing. */}}
{{- $reviews := `- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}` }}
{{- $name := printf "%s:%s-reviews" .Release.Namespace .Release.Name }}
{{- include "tradewind.grant" (dict "root" . "component" "controller" "name" $name "account" .Release.Name "rules" $reviews) }}
