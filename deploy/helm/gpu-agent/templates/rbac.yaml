apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpu-agent.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
{{- if eq .Values.labels.via "node" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "gpu-agent.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "gpu-agent.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "gpu-agent.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "gpu-agent.name" . }}
    namespace: {{ .Release.Namespace }}
{{- end }}
