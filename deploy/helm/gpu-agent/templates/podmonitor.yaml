{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "gpu-agent.metadata" . | nindent 2 }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  namespace: {{ .Release.Namespace }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    {{- include "gpu-agent.allPods" . | nindent 4 }}
  podMetricsEndpoints:
    - port: metrics
      # On gpu_allocation_info, namespace, pod and container name the workload, and not the agent.
      honorLabels: true
      relabelings:
        # The node outlives the pod, and the alerts compare it with its own past.
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
      {{- with .Values.podMonitor.endpoint }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
