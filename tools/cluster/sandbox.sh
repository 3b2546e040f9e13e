#!/usr/bin/env bash
# sandbox.sh WORK REPOSITORY COMMAND...
#
# Runs a command in a throw-away copy of this system, which has its own processes, mounts, network and
# cgroups. No network interface leads out of it. It can read the folders WORK and REPOSITORY, and what it
# writes stays in memory.
#
# The sandbox ends when the command does, or when standard input is closed, as it is when the caller is
# killed. Then its cgroups and WORK are removed.
set -euo pipefail

# The controllers that a kubelet and runc look for, by their folders in /sys/fs/cgroup. Each line of the
# output has such a name, and the cgroup that this process is in.
own_cgroups() {
	local controllers path
	while IFS=: read -r _ controllers path; do
		controllers=${controllers#name=}
		echo "${controllers:-unified} /sys/fs/cgroup/${controllers:-unified}${path%/}"
	done </proc/self/cgroup
}

# supervise stays outside of the sandbox, to clean up after it.
supervise() {
	work=$1
	cgroups=()
	trap clean_up EXIT
	if [[ ! -d /sys/fs/cgroup/memory ]]; then
		echo "sandbox.sh: this machine has only cgroup v2, and the kubelets are set up for v1" >&2
		exit 1
	fi

	local controller parent
	while read -r controller parent; do
		local cgroup=$parent/${work##*/}
		mkdir "$cgroup"
		cgroups+=("$cgroup")
		echo "$controller $cgroup" >>"$work/cgroups"
		if [[ $controller == cpuset ]]; then
			# A new cpuset has no processors and no memory, unless its parent hands them down.
			cat "$parent/cpuset.cpus" >"$cgroup/cpuset.cpus"
			cat "$parent/cpuset.mems" >"$cgroup/cpuset.mems"
			echo 1 >"$cgroup/cgroup.clone_children"
		fi
	done < <(own_cgroups)

	(
		for cgroup in "${cgroups[@]}"; do
			echo "$BASHPID" >"$cgroup/cgroup.procs"
		done
		exec unshare --pid --mount --net --uts --ipc --cgroup --fork --kill-child bash "$0" "$@"
	) </dev/null &
	local sandbox=$!
	cat <&0 >/dev/null 2>&1 &
	local watcher=$!
	wait -n "$sandbox" "$watcher"
}

clean_up() {
	# When the first process of the sandbox dies, the kernel ends the others, and the mounts go with them.
	local job cgroup
	for job in $(jobs -pr); do
		kill -KILL "$job" 2>/dev/null || true
	done
	wait 2>/dev/null
	for cgroup in "${cgroups[@]}"; do
		# A cgroup is busy until its last process has gone.
		for _ in {1..300}; do
			find "$cgroup" -type d -delete 2>/dev/null && break
			sleep 0.1
		done
	done
	rm -rf --one-file-system "$work"
}

# enter is the first process of the sandbox. It builds the new root, and becomes the command.
enter() {
	local work=$1 repository=$2
	shift 2
	mkdir "$work/copy"
	mount -t tmpfs tmpfs "$work/copy"
	cd "$work/copy"
	mkdir changes scratch root
	mount -t overlay overlay -o lowerdir=/,upperdir=changes,workdir=scratch root
	cd root

	mount_kernel_files "$work/cgroups"
	mount_devices
	mount -t tmpfs tmpfs run
	mkdir run/tmp
	local folder
	for folder in "$work" "$repository"; do
		mkdir -p ".$folder"
		mount --bind -o ro "$folder" ".$folder"
	done

	mkdir run/outside
	pivot_root . run/outside
	umount --lazy /run/outside
	cd "$repository"
	ip link set lo up
	# The environment is new, so that no proxy, kubeconfig or credential of the user comes along.
	exec env -i PATH="$PATH" HOME=/run/tmp TMPDIR=/run/tmp "$@"
}

# The settings of the kernel belong to the whole machine, so only those of the network may be written.
# Of the cgroups, only the sandbox's own are there.
mount_kernel_files() {
	mount -t proc proc proc
	mount --bind -o ro proc/sys proc/sys
	mount --bind proc/sys/net proc/sys/net
	mount -o remount,bind,rw proc/sys/net

	mount -t sysfs -o ro sysfs sys
	mount -t tmpfs tmpfs sys/fs/cgroup
	local controller cgroup
	while read -r controller cgroup; do
		mkdir "sys/fs/cgroup/$controller"
		mount --bind "$cgroup" "sys/fs/cgroup/$controller"
	done <"$1"
}

mount_devices() {
	mount -t tmpfs -o mode=755 tmpfs dev
	cp -a /dev/{null,zero,full,random,urandom,tty} dev/
	mkdir dev/shm
	ln -s /proc/self/fd dev/fd
	ln -s null dev/kmsg # a kubelet must open the kernel's log
}

if [[ $$ == 1 ]]; then
	enter "$@"
else
	supervise "$@"
fi
