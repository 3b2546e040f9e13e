# shellcheck shell=bash
# What the scripts share that make a machine inside the sandbox of sandbox.sh.

if [[ ! -d /run/outside ]]; then
	echo "$0: this runs only inside of sandbox.sh" >&2
	exit 1
fi

# connect NAME NUMBER names the machine and gives it the address 10.1.NUMBER.2. A cable joins it to the
# network of the sandbox's first process, where the servers are. 10.2.NUMBER.0/24 is routed to it.
connect() {
	local name=$1 gateway=10.1.$2.1 address=10.1.$2.2 pods=10.2.$2.0/24
	hostname "$name"
	ip link set lo up
	ip link add eth0 type veth peer name "$name" netns 1
	nsenter --net --target 1 ip -batch - <<-END
		address add $gateway/24 dev $name
		link set $name up
		route add $pods via $address
	END
	ip address add "$address/24" dev eth0
	ip link set eth0 up
	ip route add default via "$gateway"
}

# mount_sysfs FOLDER shows the GPUs of a folder in /sys, beside the real processors, disks and cgroups.
mount_sysfs() {
	local sysfs=$1 folder
	for folder in block class/net dev devices/system devices/virtual/net fs kernel; do
		mkdir -p "$sysfs/$folder"
		mount --rbind "/sys/$folder" "$sysfs/$folder"
	done
	mount --rbind "$sysfs" /sys
}

# mount_empty FOLDER... gives the machine folders of its own.
mount_empty() {
	local folder
	for folder in "$@"; do
		mkdir -p "$folder"
		mount -t tmpfs -o mode=755 tmpfs "$folder"
	done
}
