# Generated from the Helm chart with its default values.
apiVersion: v1
kind: Namespace
metadata:
  name: gpu-agent
  labels:
    pod-security.kubernetes.io/enforce: privileged # baseline refuses any hostPath, /sys included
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
      app.kubernetes.io/name: gpu-agent
      app.kubernetes.io/instance: gpu-agent
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpu-agent
        app.kubernetes.io/instance: gpu-agent
    spec:
      serviceAccountName: gpu-agent
      automountServiceAccountToken: true
      enableServiceLinks: false # a Service named gpu-agent would set GPU_AGENT_ variables
      affinity: {}
      imagePullSecrets: []
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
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
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            # Without these, Go's memory grows with the number of cores.
            - {name: GOMAXPROCS, value: "2"}
            - {name: GOGC, value: "25"}
          ports:
            - name: metrics
              containerPort: 9942
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 20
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
            - {name: host-0, mountPath: "/host/sys", readOnly: true}
      volumes:
        - name: host-0
          hostPath:
            path: "/sys"
---
# Source: gpu-agent/templates/policy.yaml
# RBAC lets the account patch anything on any Node. This leaves each pod its own Node's labels.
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
        variables.after.all(k, k.matches("^gpu-agent/") || (k in variables.before && variables.before[k] == variables.after[k])) &&
        variables.before.all(k, k.matches("^gpu-agent/") || k in variables.after)
      message: gpu-agent may change only its own labels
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
