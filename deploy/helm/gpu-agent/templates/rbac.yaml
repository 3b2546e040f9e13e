apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpu-agent.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
{{- if include "gpu-agent.usesAPI" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "gpu-agent.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, watch{{ if eq .Values.labels.via "node" }}, patch{{ end }}]
  {{- if .Values.health.condition }}
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  {{- end }}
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
{{- if .Values.health.condition }}
---
# Events about a Node belong in the namespace default, where the kubelet puts its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gpu-agent.metadata" . | nindent 2 }}
  namespace: default
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "gpu-agent.metadata" . | nindent 2 }}
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "gpu-agent.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "gpu-agent.name" . }}
    namespace: {{ .Release.Namespace }}
{{- end }}
