{{- include "gpu-agent.validate" . -}}
{{- $agent := dict "Values" .Values "Release" .Release "Chart" .Chart "suffix" "" -}}

{{- if and .Values.kfd.enabled (ne .Values.labels.via "none") -}}
{{- /*
A privileged pod should run only where there is a GPU. So nodes without our labels get a scout: an agent
with nothing but what it takes to write them. Once it has, the full agent takes its place.
*/ -}}
{{- $plain := deepCopy .Values -}}
{{- range list $plain.kfd $plain.software $plain.workloads $plain.podResources }}
  {{- $_ := set . "enabled" false }}
{{- end -}}
{{- $_ := set $plain.software "stacks" dict -}}
{{- $_ = set $plain.labels "amd" false -}}
{{- $_ = set $plain.health "socket" false -}}
{{- $scout := dict "Values" $plain "Release" .Release "Chart" .Chart "suffix" "-scout" "stateLabel" "DoesNotExist" -}}
{{- $_ = set $agent "stateLabel" "Exists" -}}
{{ include "agent.daemonSet" $scout }}
---
{{ end -}}
{{ include "agent.daemonSet" $agent }}
