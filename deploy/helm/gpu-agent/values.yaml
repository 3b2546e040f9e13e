image:
  # No image is published: deploy/release builds one, for you to push.
  repository: registry.example/gpu-agent
  tag: "" # by default the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

labels:
  # node: patch the pod's own Node. nfd: write a feature file, which needs root. none: metrics only.
  via: node
  nfdFolder: /etc/kubernetes/node-feature-discovery/features.d
  # Also write the amd.com labels of AMD's node labeller. It needs kfd.enabled.
  amd: false
  # Confine each pod to its own Node's labels.
  admissionPolicy: true

kfd:
  # Make the container privileged, which alone lifts the device cgroup that hides KFD. It adds
  # compute units, exact memory, XGMI, and which GPU a workload's memory is on.
  enabled: false

software:
  # Mount these folders of the host read-only, and judge what is installed there.
  enabled: false
  hostPaths: [/opt, /usr, /etc/alternatives, /etc/ld.so.conf.d, /var/lib/dpkg]
  # More to judge, as NAME: PATH, where PATH lies in one of hostPaths.
  stacks: {}

workloads:
  # Mount the host's /proc read-only, to say which pod holds GPU memory.
  enabled: false

port: 9942
# A Secret whose key web.yml sets TLS or authentication. It is mounted at /etc/gpu-agent.
webConfigSecret: ""

podMonitor:
  enabled: false
  labels: {}
  # Merged into the endpoint, as for scheme, tlsConfig or basicAuth.
  endpoint:
    interval: 30s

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
extraArgs: []
