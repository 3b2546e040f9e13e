{{/*
A DaemonSet of agents. Beside Values, Release and Chart it takes a suffix for its name, and may take
stateLabel: Exists or DoesNotExist, to choose nodes by the label that each node with a GPU has.
*/}}
{{- define "agent.daemonSet" -}}
{{- $selector := dict "app.kubernetes.io/name" "gpu-agent" -}}
{{- $_ := set $selector "app.kubernetes.io/instance" (print .Release.Name .suffix) -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "gpu-agent.name" . }}{{ .suffix }}
  labels:
    {{- include "gpu-agent.selector" . | nindent 4 }}
  {{- with .Values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  updateStrategy:
    {{- if eq .Values.updateStrategy.type "OnDelete" }}
    type: OnDelete
    {{- else }}
    {{- toYaml .Values.updateStrategy | nindent 4 }}
    {{- end }}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "gpu-agent.name" . }}
      automountServiceAccountToken: false # a volume gives it to the agent's container alone
      enableServiceLinks: false # a Service named gpu-agent would set GPU_AGENT_ variables
      {{- with pick .Values "priorityClassName" "nodeSelector" "tolerations" "imagePullSecrets" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      affinity:
        {{- include "agent.affinity" . | nindent 8 }}
      securityContext:
        runAsNonRoot: true
        {{- /* Through the host's /proc, a process can read the files of all others that have its ids. So these
        are not the 65532 that gpu-placer and many other images run as. */}}
        runAsUser: 64942
        runAsGroup: 64942
        seccompProfile:
          type: RuntimeDefault
        {{- with .Values.seLinuxOptions }}
        seLinuxOptions:
          {{- toYaml . | nindent 10 }}
        {{- end }}
      {{- with include "agent.helpers" . | trim }}
      initContainers:
        {{- nindent 8 . }}
      {{- end }}
      containers:
        {{- include "agent.container" . | nindent 8 }}
      volumes:
        {{- include "agent.volumes" . | nindent 8 }}
{{- end }}

{{/* The user's affinity. Its terms are alternatives, so what stateLabel asks is added to each. */}}
{{- define "agent.affinity" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) -}}
{{- with .stateLabel -}}
  {{- $ours := dict "key" "gpu-agent/state" "operator" . -}}
  {{- $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
  {{- $terms := dig "nodeAffinity" $required "nodeSelectorTerms" (list dict) $affinity -}}
  {{- range $terms -}}
    {{- $_ := set . "matchExpressions" (append (.matchExpressions | default list) $ours) -}}
  {{- end -}}
  {{- $nodeAffinity := set ($affinity.nodeAffinity | default dict) $required (dict "nodeSelectorTerms" $terms) -}}
  {{- $_ := set $affinity "nodeAffinity" $nodeAffinity -}}
{{- end -}}
{{ toYaml $affinity }}
{{- end }}
