apiVersion: v2
name: gpu-agent
description: Node labels and metrics for AMD GPUs, and whether the node's software loads on them
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
