{{- define "gpu-agent.name" -}}
{{ if contains "gpu-agent" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-gpu-agent{{ end }}
{{- end }}

{{- define "gpu-agent.selector" -}}
app.kubernetes.io/name: gpu-agent
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "gpu-agent.metadata" -}}
name: {{ include "gpu-agent.name" . }}
labels:
  {{- include "gpu-agent.selector" . | nindent 2 }}
{{- end }}

{{- define "gpu-agent.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The path of an item of software.hostPaths. */}}
{{- define "gpu-agent.hostPath" -}}
{{ if kindIs "map" . }}{{ clean .path }}{{ else }}{{ clean . }}{{ end }}
{{- end }}

{{/* Not empty if the agent talks to the API server. */}}
{{- define "gpu-agent.usesAPI" -}}
{{ if or (eq .Values.labels.via "node") .Values.health.condition }}true{{ end }}
{{- end }}

{{/* Selects the agent's pods, those that only look for GPUs too. */}}
{{- define "gpu-agent.allPods" -}}
matchLabels:
  app.kubernetes.io/name: gpu-agent
matchExpressions:
  - key: app.kubernetes.io/instance
    operator: In
    values: [{{ quote .Release.Name }}, "{{ .Release.Name }}-scout"]
{{- end }}

{{/* The values in use that only the Pod Security level privileged allows. */}}
{{- define "gpu-agent.privilegedValues" -}}
{{- $inUse := list -}}
{{- range list "hostSys" "kfd" "podResources" "software" "workloads" -}}
  {{- if (get $.Values .).enabled }}{{ $inUse = append $inUse (print . ".enabled") }}{{ end -}}
{{- end -}}
{{- if .Values.health.socket }}{{ $inUse = append $inUse "health.socket" }}{{ end -}}
{{- if eq .Values.labels.via "nfd" }}{{ $inUse = append $inUse "labels.via=nfd" }}{{ end -}}
{{ join ", " $inUse }}
{{- end }}

{{/* What values.schema.json cannot say well. */}}
{{- define "gpu-agent.validate" -}}
{{- with include "gpu-agent.privilegedValues" . }}
  {{- $namespace := lookup "v1" "Namespace" "" $.Release.Namespace | default dict }}
  {{- $level := dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" $namespace }}
  {{- if ne $level "privileged" }}
    {{- $message := "no pod would start: namespace %s enforces Pod Security %s, and privileged is needed for %s" }}
    {{- fail (printf $message $.Release.Namespace $level .) }}
  {{- end }}
{{- end }}
{{- if and .Values.placer.enabled (not .Values.placer.registries) }}
  {{- fail "placer.enabled needs placer.registries: the placer reads images from no other host" }}
{{- end }}
{{- if and .Values.placer.enabled (eq .Values.labels.via "none") }}
  {{- fail "placer.enabled needs node labels, which labels.via=none turns off" }}
{{- end }}
{{- if and .Values.labels.amd (not .Values.kfd.enabled) }}
  {{- fail "labels.amd needs kfd.enabled: only KFD gives the vram, cu-count and simd-count labels" }}
{{- end }}
{{- if and .Values.software.stacks (not .Values.software.enabled) }}
  {{- fail "software.stacks needs software.enabled" }}
{{- end }}
{{- range .Values.software.hostPaths }}
  {{- $path := include "gpu-agent.hostPath" . }}
  {{- if or (not (isAbs $path)) (has $path (list "/" "/run" "/var/run" "/sys" "/proc" "/dev")) }}
    {{- fail (printf "software.hostPaths must be absolute, and never / or a folder of sockets or devices: %s" $path) }}
  {{- end }}
{{- end }}
{{- end }}
