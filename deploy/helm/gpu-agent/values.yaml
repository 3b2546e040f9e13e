image:
  # No image is published: deploy/release builds one, for you to push.
  repository: registry.example/gpu-agent
  tag: "" # by default the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

labels:
  # node: patch the pod's own Node. nfd: write a feature file on the host. none: no labels.
  via: node
  nfdFolder: /etc/kubernetes/node-feature-discovery/features.d
  # Also write the amd.com labels of AMD's node labeller. It needs kfd.enabled.
  amd: false
  # Confine each pod to its own labels, condition and Events, on its own Node.
  admissionPolicy: true

health:
  # Set the Node's condition AMDGPUHealthy, and make an Event at each change.
  condition: true
  # Fewer cards than this is a fault, on every node that the agent runs on. 0: as many as it has seen.
  expectGPUs: 0
  # Serve the socket on the host at which AMD's device plugin asks which GPUs are unhealthy.
  socket: false

podResources:
  # Ask the kubelet which pod has each GPU.
  enabled: false
  folder: /var/lib/kubelet/pod-resources

hostSys:
  # Mount the host's /sys read-only, for a runtime whose containers do not see the GPUs in their own.
  enabled: false

kfd:
  # Make the container privileged, which alone lifts the device cgroup that hides KFD. It adds
  # compute units, exact memory, XGMI, and which GPU a workload's memory is on. Only nodes that
  # have the label gpu-agent/state get such a pod. The others get a plain one, which looks for GPUs.
  enabled: false

software:
  # Mount these folders of the host read-only, and judge what is installed there.
  enabled: false
  # Each must be on every node. Give a single file as {path: PATH, type: File}.
  hostPaths: [/opt, /usr, /etc/alternatives, /etc/ld.so.conf.d, /var/lib/dpkg]
  # More to judge, as NAME: PATH, where PATH lies in one of hostPaths.
  stacks: {}

workloads:
  # Mount the host's /proc read-only, to say which pod holds GPU memory.
  enabled: false

placer:
  # Run gpu-placer. It warns of pods that are bound where their image fails, and places the GPU pods
  # of each namespace that has the label gpu-agent/placement=enforce.
  enabled: false
  # The only hosts that it contacts, as HOST or HOST:PORT. Token servers and redirects must be here too.
  registries: []
  # A ConfigMap whose key ca.crt holds more certificate authorities for those hosts.
  caConfigMap: ""
  # How long a pod may wait at the gate.
  deadline: 2m
  # One leads, and the others stand by.
  replicas: 2
  port: 9401
  # For stored facts, and for the large files of an image while they are read.
  scratchSize: 20Gi
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  # Gated pods wait for it, so it should not wait for room itself.
  priorityClassName: system-cluster-critical
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  extraArgs: []

# For uninstalling: stop writing to the host, and remove the feature file from it.
cleanUp: false

# The rest is for the agent. podMonitor, prometheusRule and networkPolicy cover the placer too.
port: 9942
# A Secret whose key web.yml sets TLS or authentication. It is mounted at /etc/gpu-agent.
webConfigSecret: ""

podMonitor:
  enabled: false
  labels: {}
  # Merged into the endpoint, as for scheme, tlsConfig or basicAuth.
  endpoint:
    interval: 30s

prometheusRule:
  # The alerts, for the Prometheus operator.
  enabled: false
  labels: {}

networkPolicy:
  # Let nothing reach the pods but at their metrics port, and there only these peers. None means any.
  enabled: false
  from: []
  # Rules for what the agent may reach: it needs the API server. None means anything.
  egress: []

resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {memory: 256Mi}
priorityClassName: system-node-critical
nodeSelector:
  kubernetes.io/os: linux
# GPU nodes are often tainted, and AMD's operator taints one while it repartitions it.
tolerations:
  - operator: Exists
affinity: {}
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%
# Of the DaemonSet.
annotations: {}
podAnnotations: {}
podLabels: {}
# For the pod's containers, as in {type: spc_t}.
seLinuxOptions: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
