{{- define "gpu-agent.ingress" -}}
ingress:
  - ports: [{port: metrics}]
    {{- with .Values.networkPolicy.from }}
    from:
      {{- toYaml . | nindent 6 }}
    {{- end }}
{{- end -}}

{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gpu-agent.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  podSelector:
    {{- include "gpu-agent.allPods" . | nindent 4 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  {{- include "gpu-agent.ingress" . | nindent 2 }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if .Values.placer.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "placer.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  podSelector:
    matchLabels:
      {{- include "placer.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- include "gpu-agent.ingress" . | nindent 2 }}
{{- end }}
{{- end }}
