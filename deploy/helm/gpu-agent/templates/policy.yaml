{{- if and (eq .Values.labels.via "node") .Values.labels.admissionPolicy -}}
{{- $ours := "^gpu-agent/" -}}
{{- if .Values.labels.amd -}}
{{- $ours = "^(gpu-agent/|(beta[.])?amd[.]com/gpu[.](device-id|product-name|vram|simd-count|cu-count|family|firmware|driver-version|driver-src-version|compute-memory-partition|(compute|memory)-partitioning-supported)([.]|$))" -}}
{{- end -}}
# RBAC lets the account patch anything on any Node. This leaves each pod its own Node's labels.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "gpu-agent.metadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes]
  matchConditions:
    - name: is-gpu-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ include "gpu-agent.name" . }}"
  variables:
    - name: before
      expression: oldObject.metadata.?labels.orValue({})
    - name: after
      expression: object.metadata.?labels.orValue({})
  validations:
    - expression: request.userInfo.extra[?"authentication.kubernetes.io/node-name"].orValue([]) == [object.metadata.name]
      message: gpu-agent may change only the Node that its pod runs on
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      message: gpu-agent may change only labels
    - expression: >-
        variables.after.all(k, k.matches("{{ $ours }}") || (k in variables.before && variables.before[k] == variables.after[k])) &&
        variables.before.all(k, k.matches("{{ $ours }}") || k in variables.after)
      message: gpu-agent may change only its own labels
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "gpu-agent.metadata" . | nindent 2 }}
spec:
  policyName: {{ include "gpu-agent.name" . }}
  validationActions: [Deny]
{{- end }}
