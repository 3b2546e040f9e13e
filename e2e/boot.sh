#!/bin/sh
# boot.sh SCRATCH DEB HOST: installs the package into a throw-away copy of this system, and boots
# systemd there, in new namespaces and a cgroup of its own. Nothing is written to the real root.
set -eu
scratch=$1 deb=$2 host=$3
if [ $$ != 1 ]; then
	cgroup=$(findmnt -n -t cgroup2 -o TARGET | head -n 1)/$(basename "$scratch")
	mkdir "$cgroup"
	echo $$ >"$cgroup/cgroup.procs"
	exec unshare -pmnuiCf --kill-child sh "$0" "$@"
fi
mount -t tmpfs tmpfs "$scratch"
cd "$scratch"
mkdir upper work root
mount -t overlay overlay -o lowerdir=/,upperdir=upper,workdir=work root
cd root
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
for dir in dev run tmp; do mount -t tmpfs -o mode=755 tmpfs $dir; done
mkdir dev/pts dev/shm dev/mqueue dev/hugepages
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx dev/
cp "$deb" tmp/gpu-agent.deb
cp -a "$host" srv/host
chmod -R a+rX srv/host
chroot . dpkg -i /tmp/gpu-agent.deb
echo GPU_AGENT_HOST=/srv/host >>etc/default/gpu-agent

# Only these units exist, so that nothing else starts.
units=run/units
rm -rf etc/systemd/system
mkdir etc/systemd/system
mkdir -p $units/gpu-agent.service.d
for target in sysinit basic default; do echo '[Unit]' >$units/$target.target; done
cp usr/lib/systemd/system/gpu-agent.service $units/
for unit in systemd-journald.service systemd-journald.socket; do cp lib/systemd/system/$unit $units/; done
printf '[Service]\nWatchdogSec=4\nTimeoutAbortSec=1\n' >$units/gpu-agent.service.d/short.conf
mkdir old
pivot_root . old
umount -l /old
exec env -i container=test SYSTEMD_UNIT_PATH=/$units:/etc/systemd/system /lib/systemd/systemd --system
