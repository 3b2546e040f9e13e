{{- define "agent.mounts" -}}
- {name: tmp, mountPath: /tmp}
- {name: state, mountPath: /var/lib/gpu-agent}
{{- if include "gpu-agent.usesAPI" . }}
- {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
{{- end }}
{{- if .Values.hostSys.enabled }}
{{- /* In the image, /host/sys is a link to /sys. */}}
- {name: sys, mountPath: /sys, readOnly: true, recursiveReadOnly: IfPossible}
{{- end }}
{{- if .Values.workloads.enabled }}
- {name: proc, mountPath: /host/proc, readOnly: true, recursiveReadOnly: IfPossible}
{{- end }}
{{- if .Values.software.enabled }}
{{- /* Software may be mounted after the pod starts. Kubernetes refuses recursiveReadOnly beside that. */}}
{{- range $i, $item := .Values.software.hostPaths }}
- name: software-{{ $i }}
  mountPath: {{ include "gpu-agent.hostPath" $item | print "/host" | quote }}
  readOnly: true
  mountPropagation: HostToContainer
{{- end }}
{{- end }}
{{- if not .Values.cleanUp }}
{{- range include "agent.sharedFolders" . | fromYamlArray }}
- {name: {{ . }}, mountPath: /{{ . }}}
{{- end }}
{{- end }}
{{- if .Values.podResources.enabled }}
- {name: relay, mountPath: /relay, readOnly: true}
{{- end }}
{{- if .Values.webConfigSecret }}
- {name: web, mountPath: /etc/gpu-agent, readOnly: true}
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The names of the host's volumes that the agent writes to. Each is mounted at /NAME. */}}
{{- define "agent.sharedFolders" -}}
{{- if eq .Values.labels.via "nfd" }}
- nfd
{{- end }}
{{- if .Values.health.socket }}
- health
{{- end }}
{{- end }}

{{- define "agent.volumes" -}}
# A stack may be an archive or an image. Its large files pass through here, and its facts stay.
- {name: tmp, emptyDir: {}}
# The cards that have been seen, and the errors that have been acknowledged. A new pod restores them from its Node.
- {name: state, emptyDir: {}}
{{- if include "gpu-agent.usesAPI" . }}
- name: token
  projected:
    sources:
      - serviceAccountToken: {path: token}
      - configMap:
          name: kube-root-ca.crt
          items: [{key: ca.crt, path: ca.crt}]
{{- end }}
{{- if .Values.hostSys.enabled }}
- name: sys
  hostPath: {path: /sys, type: Directory}
{{- end }}
{{- if .Values.workloads.enabled }}
- name: proc
  hostPath: {path: /proc, type: Directory}
{{- end }}
{{- if .Values.software.enabled }}
{{- range $i, $item := .Values.software.hostPaths }}
- name: software-{{ $i }}
  hostPath:
    path: {{ include "gpu-agent.hostPath" $item | quote }}
    type: {{ if kindIs "map" $item }}{{ $item.type }}{{ else }}Directory{{ end }}
{{- end }}
{{- end }}
{{- if eq .Values.labels.via "nfd" }}
- name: nfd
  hostPath: {path: {{ quote .Values.labels.nfdFolder }}, type: DirectoryOrCreate}
{{- end }}
{{- if .Values.health.socket }}
- name: health
  hostPath: {path: /var/lib/amd-metrics-exporter, type: DirectoryOrCreate}
{{- end }}
{{- if .Values.podResources.enabled }}
- name: pod-resources
  hostPath: {path: {{ quote .Values.podResources.folder }}, type: Directory}
- {name: relay, emptyDir: {}}
{{- end }}
{{- with .Values.webConfigSecret }}
- name: web
  secret:
    secretName: {{ quote . }}
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}
