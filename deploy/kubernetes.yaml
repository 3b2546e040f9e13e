# Generated from the Helm chart with its default values.
apiVersion: v1
kind: Namespace
metadata:
  name: gpu-agent
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: gpu-agent/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpu-agent
  labels:
    app.kubernetes.io/name: gpu-agent
    app.kubernetes.io/instance: gpu-agent
  namespace: gpu-agent
---
# Source: gpu-agent/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-agent
  labels:
    app.kubernetes.io/name: gpu-agent
    app.kubernetes.io/instance: gpu-agent
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, watch, patch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
---
# Source: gpu-agent/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpu-agent
  labels:
    app.kubernetes.io/name: gpu-agent
    app.kubernetes.io/instance: gpu-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpu-agent
subjects:
  - kind: ServiceAccount
    name: gpu-agent
    namespace: gpu-agent
---
# Source: gpu-agent/templates/rbac.yaml
# Events about a Node belong in the namespace default, where the kubelet puts its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpu-agent
  labels:
    app.kubernetes.io/name: gpu-agent
    app.kubernetes.io/instance: gpu-agent
  namespace: default
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
# Source: gpu-agent/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpu-agent
  labels:
    app.kubernetes.io/name: gpu-agent
    app.kubernetes.io/instance: gpu-agent
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gpu-agent
subjects:
  - kind: ServiceAccount
    name: gpu-agent
    namespace: gpu-agent
---
# Source: gpu-agent/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpu-agent
  labels:
    app.kubernetes.io/name: gpu-agent
    app.kubernetes.io/instance: gpu-agent
  namespace: gpu-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: gpu-agent
      app.kubernetes.io/name: gpu-agent
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: gpu-agent
        app.kubernetes.io/name: gpu-agent
    spec:
      serviceAccountName: gpu-agent
      automountServiceAccountToken: false # a volume gives it to the agent's container alone
      enableServiceLinks: false # a Service named gpu-agent would set GPU_AGENT_ variables
      imagePullSecrets: []
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      affinity:
        {}
      securityContext:
        runAsNonRoot: true
        runAsUser: 64942
        runAsGroup: 64942
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: gpu-agent
          image: registry.example/gpu-agent:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --host=/host
            - --web.listen-address=:9942
            - --node-name=$(NODE_NAME)
            - --node-condition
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
          ports:
            - name: metrics
              containerPort: 9942
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            readOnlyRootFilesystem: true
            privileged: false
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: state, mountPath: /var/lib/gpu-agent}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        # A stack may be an archive or an image. Its large files pass through here, and its facts stay.
        - {name: tmp, emptyDir: {}}
        # The cards that have been seen, and the errors that have been acknowledged. A new pod restores them from its Node.
        - {name: state, emptyDir: {}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap:
                  name: kube-root-ca.crt
                  items: [{key: ca.crt, path: ca.crt}]
---
# Source: gpu-agent/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpu-agent
  labels:
    app.kubernetes.io/name: gpu-agent
    app.kubernetes.io/instance: gpu-agent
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
      expression: request.userInfo.username == "system:serviceaccount:gpu-agent:gpu-agent"
  variables:
    - name: ownNode
      expression: request.userInfo.extra[?"authentication.kubernetes.io/node-name"].orValue([])
    - name: before
      expression: oldObject.metadata.?labels.orValue({})
    - name: after
      expression: object.metadata.?labels.orValue({})
  validations:
    - expression: variables.ownNode == [object.metadata.name]
      message: gpu-agent may change only the Node that its pod runs on
    - expression: >-
        object.spec == oldObject.spec &&
        dyn(object.metadata).all(k, k in ["labels","annotations","managedFields"] || (k in dyn(oldObject.metadata) && dyn(oldObject.metadata)[k] == dyn(object.metadata)[k])) &&
        dyn(oldObject.metadata).all(k, k in ["labels","annotations","managedFields"] || k in dyn(object.metadata))
      message: gpu-agent may change only labels and annotations
    - expression: >-
        object.metadata.?annotations.orValue({}).all(k, k == "gpu-agent/health-state" || oldObject.metadata.?annotations[?k] == object.metadata.?annotations[?k]) &&
        oldObject.metadata.?annotations.orValue({}).all(k, k == "gpu-agent/health-state" || k in object.metadata.?annotations.orValue({}))
      message: gpu-agent may change only the annotation gpu-agent/health-state
    # It may always remove AMD's labels, since it clears its own away once labels.amd is turned off.
    - expression: >-
        variables.after.all(k, k.matches("^gpu-agent/") || (k in variables.before && variables.before[k] == variables.after[k])) &&
        variables.before.all(k, k.matches("^(gpu-agent/|(beta[.])?amd[.]com/gpu[.](device-id|product-name|vram|simd-count|cu-count|family|firmware|driver-version|driver-src-version|compute-memory-partition|(compute|memory)-partitioning-supported)([.]|$))") || k in variables.after)
      message: gpu-agent may change only its own labels
---
# Source: gpu-agent/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpu-agent-condition
  labels:
    app.kubernetes.io/name: gpu-agent
    app.kubernetes.io/instance: gpu-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes/status]
  matchConditions:
    - name: is-gpu-agent
      expression: request.userInfo.username == "system:serviceaccount:gpu-agent:gpu-agent"
  variables:
    - name: ownNode
      expression: request.userInfo.extra[?"authentication.kubernetes.io/node-name"].orValue([])
  validations:
    - expression: variables.ownNode == [object.metadata.name]
      message: gpu-agent may change only the Node that its pod runs on
    # A write to the status can change labels and annotations too.
    - expression: >-
        dyn(object.metadata).all(k, k in ["annotations","managedFields"] || (k in dyn(oldObject.metadata) && dyn(oldObject.metadata)[k] == dyn(object.metadata)[k])) &&
        dyn(oldObject.metadata).all(k, k in ["annotations","managedFields"] || k in dyn(object.metadata)) &&
        dyn(object.status).all(k, k in ["conditions"] || (k in dyn(oldObject.status) && dyn(oldObject.status)[k] == dyn(object.status)[k])) &&
        dyn(oldObject.status).all(k, k in ["conditions"] || k in dyn(object.status)) &&
        object.status.?conditions.orValue([]).filter(c, c.type != "AMDGPUHealthy") ==
        oldObject.status.?conditions.orValue([]).filter(c, c.type != "AMDGPUHealthy")
      message: gpu-agent may change only the condition AMDGPUHealthy
    - expression: >-
        object.metadata.?annotations.orValue({}).all(k, k == "gpu-agent/health-state" || oldObject.metadata.?annotations[?k] == object.metadata.?annotations[?k]) &&
        oldObject.metadata.?annotations.orValue({}).all(k, k == "gpu-agent/health-state" || k in object.metadata.?annotations.orValue({}))
      message: gpu-agent may change only the annotation gpu-agent/health-state
---
# Source: gpu-agent/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpu-agent-events
  labels:
    app.kubernetes.io/name: gpu-agent
    app.kubernetes.io/instance: gpu-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [events]
  matchConditions:
    - name: is-gpu-agent
      expression: request.userInfo.username == "system:serviceaccount:gpu-agent:gpu-agent"
  variables:
    - name: ownNode
      expression: request.userInfo.extra[?"authentication.kubernetes.io/node-name"].orValue([])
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
---
# Source: gpu-agent/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpu-agent
  labels:
    app.kubernetes.io/name: gpu-agent
    app.kubernetes.io/instance: gpu-agent
spec:
  policyName: gpu-agent
  validationActions: [Deny]
---
# Source: gpu-agent/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpu-agent-condition
  labels:
    app.kubernetes.io/name: gpu-agent
    app.kubernetes.io/instance: gpu-agent
spec:
  policyName: gpu-agent-condition
  validationActions: [Deny]
---
# Source: gpu-agent/templates/policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpu-agent-events
  labels:
    app.kubernetes.io/name: gpu-agent
    app.kubernetes.io/instance: gpu-agent
spec:
  policyName: gpu-agent-events
  validationActions: [Deny]
