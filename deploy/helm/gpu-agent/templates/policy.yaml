{{- /* RBAC cannot name one Node or one field. These policies narrow what it grants to the agent's account. */ -}}

{{/* The start of a policy. It takes the chart as root, a suffix for the name, an operation and a resource. */}}
{{- define "policy.start" -}}
{{- $name := print (include "gpu-agent.name" .root) .suffix -}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "gpu-agent.selector" .root | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "gpu-agent.selector" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [{{ .operation }}]
        resources: [{{ .resource }}]
  matchConditions:
    - name: is-gpu-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .root.Release.Namespace }}:{{ include "gpu-agent.name" .root }}"
  variables:
    - name: ownNode
      expression: request.userInfo.extra[?"authentication.kubernetes.io/node-name"].orValue([])
{{- end }}

{{/* An expression: no field of a part of the Node has changed, except those listed. */}}
{{- define "policy.unchanged" -}}
{{- $new := printf "dyn(object.%s)" .part -}}
{{- $old := printf "dyn(oldObject.%s)" .part -}}
{{ $new }}.all(k, k in {{ toJson .except }} || (k in {{ $old }} && {{ $old }}[k] == {{ $new }}[k])) &&
{{ $old }}.all(k, k in {{ toJson .except }} || k in {{ $new }})
{{- end }}

{{/* A validation: no annotation has changed, except the one that holds the state of health. */}}
{{- define "policy.annotations" -}}
{{- $new := "object.metadata.?annotations.orValue({})" -}}
{{- $old := "oldObject.metadata.?annotations.orValue({})" -}}
{{- $ours := "gpu-agent/health-state" -}}
- expression: >-
    {{ $new }}.all(k, k == "{{ $ours }}" || oldObject.metadata.?annotations[?k] == object.metadata.?annotations[?k]) &&
    {{ $old }}.all(k, k == "{{ $ours }}" || k in {{ $new }})
  message: gpu-agent may change only the annotation {{ $ours }}
{{- end }}

{{- if and .Values.labels.admissionPolicy (eq .Values.labels.via "node") }}
{{- $ours := "^gpu-agent/" }}
{{- $withAMDs := "^(gpu-agent/|(beta[.])?amd[.]com/gpu[.](device-id|product-name|vram|simd-count|cu-count|family|firmware|driver-version|driver-src-version|compute-memory-partition|(compute|memory)-partitioning-supported)([.]|$))" }}
{{ include "policy.start" (dict "root" . "suffix" "" "operation" "UPDATE" "resource" "nodes") }}
    - name: before
      expression: oldObject.metadata.?labels.orValue({})
    - name: after
      expression: object.metadata.?labels.orValue({})
  validations:
    - expression: variables.ownNode == [object.metadata.name]
      message: gpu-agent may change only the Node that its pod runs on
    - expression: >-
        object.spec == oldObject.spec &&
        {{- include "policy.unchanged" (dict "part" "metadata" "except" (list "labels" "annotations" "managedFields")) | nindent 8 }}
      message: gpu-agent may change only labels and annotations
    {{- include "policy.annotations" . | nindent 4 }}
    # It may always remove AMD's labels, since it clears its own away once labels.amd is turned off.
    - expression: >-
        variables.after.all(k, k.matches("{{ ternary $withAMDs $ours .Values.labels.amd }}") || (k in variables.before && variables.before[k] == variables.after[k])) &&
        variables.before.all(k, k.matches("{{ $withAMDs }}") || k in variables.after)
      message: gpu-agent may change only its own labels
{{- end }}

{{- if and .Values.labels.admissionPolicy .Values.health.condition }}
{{ include "policy.start" (dict "root" . "suffix" "-condition" "operation" "UPDATE" "resource" "nodes/status") }}
  validations:
    - expression: variables.ownNode == [object.metadata.name]
      message: gpu-agent may change only the Node that its pod runs on
    # A write to the status can change labels and annotations too.
    - expression: >-
        {{- include "policy.unchanged" (dict "part" "metadata" "except" (list "annotations" "managedFields")) | nindent 8 }} &&
        {{- include "policy.unchanged" (dict "part" "status" "except" (list "conditions")) | nindent 8 }} &&
        object.status.?conditions.orValue([]).filter(c, c.type != "AMDGPUHealthy") ==
        oldObject.status.?conditions.orValue([]).filter(c, c.type != "AMDGPUHealthy")
      message: gpu-agent may change only the condition AMDGPUHealthy
    {{- include "policy.annotations" . | nindent 4 }}
{{ include "policy.start" (dict "root" . "suffix" "-events" "operation" "CREATE" "resource" "events") }}
  validations:
    - expression: >-
        object.involvedObject.?kind.orValue("") == "Node" &&
        variables.ownNode == [object.involvedObject.?name.orValue("")] &&
        object.involvedObject.?uid.orValue("") == object.involvedObject.name &&
        !has(object.related)
      message: gpu-agent may make Events only about the Node that its pod runs on
    - expression: >-
        object.source.?component.orValue("") == "gpu-agent" &&
        object.?reportingComponent.orValue("") in ["", "gpu-agent"]
      message: gpu-agent may make Events only in its own name
{{- end }}
