#!/usr/bin/env bash
# node.sh NAME NUMBER SYSFS KUBECONFIG PAUSE_IMAGE
#
# Runs containerd and a kubelet inside the sandbox of sandbox.sh, as a node with its own mounts, network
# and host name. SYSFS is a folder that it sees as /sys. The node has the address 10.1.NUMBER.2, and its
# pods have 10.2.NUMBER.0/24.
set -euo pipefail
# shellcheck source=tools/cluster/machine.sh
source "$(dirname "$0")/machine.sh"
if [[ ${IN_NODE:-} != 1 ]]; then
	IN_NODE=1 exec unshare --mount --net --uts bash "$0" "$@"
fi
name=$1 number=$2 sysfs=$3 kubeconfig=$4 pause_image=$5
address=10.1.$number.2
pods=10.2.$number.0/24

mount_own_folders() {
	mount_empty /etc/{cni/net.d,kubernetes} /run/{containerd,netns,node} /srv /var/log \
		/var/lib/{amd-metrics-exporter,cni,containerd,kubelet}
	local folder
	for folder in /sys/fs/cgroup/*; do
		mkdir "$folder/$name"
	done
}

# A kubelet insists on some settings of the kernel. Plain files with its values stand in for them.
cover_kernel_settings() {
	local setting file
	for setting in kernel/keys/root_maxbytes=25000000 kernel/keys/root_maxkeys=1000000 \
		kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1 vm/panic_on_oom=0; do
		file=$(mktemp -p /run/node)
		echo "${setting#*=}" >"$file"
		mount --bind "$file" "/proc/sys/${setting%=*}"
	done
}

# On a real node, the sysfs that runc mounts for each container shows the node's GPUs. Here it would show
# the real machine's, so a wrapper of runc puts the node's tree in its place.
wrap_runc() {
	cat >/run/node/runc <<-'END'
		#!/bin/sh
		for argument; do
			if [ "$previous" = --bundle ]; then
				sed -i 's|"type":"sysfs","source":"sysfs","options":\[|"type":"bind","source":"/sys","options":["rbind",|' \
					"$argument/config.json"
			fi
			previous=$argument
		done
		exec runc "$@"
	END
	chmod +x /run/node/runc
}

start_containerd() {
	cat >/etc/cni/net.d/pods.conflist <<-END
		{
		  "cniVersion": "1.0.0",
		  "name": "pods",
		  "plugins": [{
		    "type": "ptp",
		    "ipam": {"type": "host-local", "subnet": "$pods", "routes": [{"dst": "0.0.0.0/0"}]}
		  }]
		}
	END
	cat >/run/node/containerd.toml <<-END
		version = 2
		[plugins."io.containerd.grpc.v1.cri"]
		  sandbox_image = "$pause_image"
		  # AppArmor's profiles would be loaded for the whole machine.
		  disable_apparmor = true
		  # Root in a container or a small VM may not be allowed to lower a score.
		  restrict_oom_score_adj = true
		[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
		  runtime_type = "io.containerd.runc.v2"
		  options = {BinaryName = "/run/node/runc"}
		[plugins."io.containerd.grpc.v1.cri".cni]
		  bin_dir = "$(dirname "$(command -v host-local)")"
	END
	containerd --config /run/node/containerd.toml --log-level warn &
	until [[ -S /run/containerd/containerd.sock ]]; do
		kill -0 $!
		sleep 0.1
	done
}

run_kubelet() {
	cat >/run/node/kubelet.yaml <<-END
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
		authorization: {mode: AlwaysAllow}
		cgroupDriver: cgroupfs
		cgroupRoot: /$name
		failCgroupV1: false
		# The machine's swap, disks, firewall, resolver and kernel are not the node's to manage.
		failSwapOn: false
		evictionHard: {memory.available: 1Mi}
		imageGCHighThresholdPercent: 100
		localStorageCapacityIsolation: false
		makeIPTablesUtilChains: false
		resolvConf: ""
		oomScoreAdj: 0
		protectKernelDefaults: true
		# Tests wait for a node's status and for its pulls.
		nodeStatusUpdateFrequency: 2s
		serializeImagePulls: false
	END
	exec kubelet --config /run/node/kubelet.yaml --kubeconfig "$kubeconfig" --node-ip "$address"
}

connect "$name" "$number"
mount_sysfs "$sysfs"
mount_own_folders
cover_kernel_settings
mount --make-rshared /
wrap_runc
start_containerd
run_kubelet
