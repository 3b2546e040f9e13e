#!/usr/bin/env bash
# slurm.sh install PACKAGES    installs the .deb files of a folder, starts munge and writes slurm.conf
# slurm.sh node NAME NUMBER SYSFS
#
# Slurm inside the sandbox of sandbox.sh. A node runs slurmd, with its own mounts, network and host name,
# and sees the folder SYSFS as /sys. The caller adds the nodes to slurm.conf, and runs slurmctld.
set -euo pipefail
# shellcheck source=tools/cluster/machine.sh
source "$(dirname "$0")/machine.sh"

install_slurm() {
	local deb program controller=10.0.0.1
	# Unpacking is enough, since all runs as root.
	for deb in "$1"/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar --extract --keep-directory-symlink --directory /
	done
	for program in /usr/sbin/slurm*-wlm; do
		ln -s "$program" "${program%-wlm}"
	done
	mkdir -p /etc/{munge,slurm} /run/{munge,slurmctld} /var/{lib,log}/munge
	mungekey --create --force
	munged --force

	ip address add $controller dev lo
	printf 'CgroupPlugin=cgroup/v1\nConstrainDevices=yes\n' >/etc/slurm/cgroup.conf
	cat >/etc/slurm/slurm.conf <<-END
		ClusterName=test
		SlurmctldHost=$(hostname -s)($controller)
		StateSaveLocation=/run/slurmctld
		SlurmdSpoolDir=/run/slurmd
		SlurmdPidFile=/run/slurmd/pid
		ProctrackType=proctrack/cgroup
		TaskPlugin=task/cgroup
		SelectType=select/cons_tres
		GresTypes=gpu
		MailProg=/bin/true
		PropagateResourceLimits=NONE
		SlurmdParameters=config_overrides
		PartitionName=all Nodes=ALL Default=YES
	END
}

# No driver stands behind these files. Slurm needs them to give each job its own GPUs.
make_devices() {
	local card
	mknod -m 666 /dev/dri/kfd c 240 0
	ln -sfn dri/kfd /dev/kfd
	for card in /sys/bus/pci/devices/*/drm/renderD*; do
		mknod -m 666 "/dev/dri/${card##*/}" c 226 "${card##*D}"
	done
}

run_node() {
	connect "$1" "$2"
	mount_sysfs "$3"
	mount_empty /dev/dri /run/slurmd /var/lib/gpu-agent
	make_devices
	printf 'Name=gpu File=%s\n' /dev/dri/renderD* >/run/slurmd/gres.conf
	ln -sfn /run/slurmd/gres.conf /etc/slurm/gres.conf
	exec slurmd -D
}

case $1 in
install) install_slurm "$2" ;;
node) exec unshare --mount --net --uts bash "$0" inside "${@:2}" ;;
inside) run_node "${@:2}" ;;
esac
