// Package kubeletpb has the messages of the kubelet's pod-resources API that gpu-agent reads.
package kubeletpb

//go:generate go run ../../protogen pod_resources.proto
