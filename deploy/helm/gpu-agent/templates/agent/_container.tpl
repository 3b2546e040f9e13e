{{- define "agent.container" -}}
- name: gpu-agent
  image: {{ include "gpu-agent.image" . }}
  imagePullPolicy: {{ .Values.image.pullPolicy }}
  args:
    {{- include "agent.args" . | nindent 4 }}
  env:
    - name: NODE_NAME
      valueFrom:
        fieldRef:
          fieldPath: spec.nodeName
    # Without these, Go's memory grows with the number of cores.
    - {name: GOMAXPROCS, value: "2"}
    - {name: GOGC, value: "25"}
    # As variables, these also reach a command that "kubectl exec" runs.
    - {name: GPU_AGENT_CACHE_DIR, value: /tmp/facts}
    - {name: GPU_AGENT_STATE_DIR, value: /var/lib/gpu-agent}
    {{- with .Values.health.expectGPUs }}
    - {name: GPU_AGENT_EXPECT_GPUS, value: {{ quote . }}}
    {{- end }}
    {{- with .Values.extraEnv }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  ports:
    - name: metrics
      containerPort: {{ .Values.port }}
  {{- range $probe, $path := dict "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
  {{ $probe }}:
    {{- if $.Values.webConfigSecret }}
    tcpSocket: {port: metrics} # authentication would cover the probes too
    {{- else }}
    httpGet: {path: {{ $path }}, port: metrics}
    {{- end }}
    periodSeconds: {{ if eq $probe "readinessProbe" }}5{{ else }}20{{ end }}
    timeoutSeconds: 5
  {{- end }}
  resources:
    {{- toYaml .Values.resources | nindent 4 }}
  securityContext:
    readOnlyRootFilesystem: true
    privileged: {{ .Values.kfd.enabled }}
    allowPrivilegeEscalation: {{ .Values.kfd.enabled }}
    capabilities:
      drop: [ALL]
  volumeMounts:
    {{- include "agent.mounts" . | nindent 4 }}
{{- end }}

{{- define "agent.args" -}}
- serve
- --host=/host
- --web.listen-address=:{{ .Values.port }}
{{- if include "gpu-agent.usesAPI" . }}
- --node-name=$(NODE_NAME)
{{- end }}
{{- if .Values.health.condition }}
- --node-condition
{{- if ne .Values.labels.via "node" }}
- --no-node-labels
{{- end }}
{{- end }}
{{- if and (eq .Values.labels.via "nfd") (not .Values.cleanUp) }}
- --nfd-file=/nfd/gpu-agent
{{- end }}
{{- if .Values.labels.amd }}
- --amd-labels
{{- end }}
{{- if and .Values.health.socket (not .Values.cleanUp) }}
- --health-socket=/health/amdgpu_device_metrics_exporter_grpc.socket
{{- end }}
{{- if .Values.podResources.enabled }}
- --pod-resources-socket=/relay/kubelet.sock
{{- end }}
{{- if .Values.software.enabled }}
- --root=/host
{{- end }}
{{- range $name, $path := .Values.software.stacks }}
- {{ printf "--stack=%s=%s" $name $path | quote }}
{{- end }}
{{- if .Values.webConfigSecret }}
- --web.config.file=/etc/gpu-agent/web.yml
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}
