{{/*
The containers that do what only the host's root may do, so that the agent need not be root. A privileged
container of root's would have every capability.
*/}}
{{- define "agent.helpers" -}}
{{- if and .Values.cleanUp (eq .Values.labels.via "nfd") }}
- name: remove-feature-file
  args: [remove, /nfd/gpu-agent]
  volumeMounts: [{name: nfd, mountPath: /nfd}]
  {{- include "agent.helper" . | nindent 2 }}
{{- end }}
{{- $action := ternary "unshare" "share" .Values.cleanUp }}
{{- range include "agent.sharedFolders" . | fromYamlArray }}
- name: {{ $action }}-{{ . }}
  args: [{{ $action }}, /{{ . }}]
  volumeMounts: [{name: {{ . }}, mountPath: /{{ . }}}]
  {{- include "agent.helper" $ | nindent 2 }}
{{- end }}
{{- if .Values.podResources.enabled }}
- name: relay
  restartPolicy: Always # it runs beside the agent
  args: [relay, /relay/kubelet.sock, /pod-resources/kubelet.sock]
  volumeMounts:
    - {name: relay, mountPath: /relay}
    - {name: pod-resources, mountPath: /pod-resources, readOnly: true}
  {{- include "agent.helper" . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "agent.helper" -}}
image: {{ include "gpu-agent.image" . }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [/gpu-agent-helper]
env: [{name: GOMAXPROCS, value: "1"}]
resources:
  requests: {cpu: 1m, memory: 8Mi}
  limits: {memory: 64Mi}
securityContext:
  runAsNonRoot: false
  runAsUser: 0
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
{{- end }}
