# shellcheck shell=bash
# The functions that install the tools of the stages. Sourcing this file installs nothing. All but
# Debian's packages go into one folder, which can be deleted at any time.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpu-agent
PATH+=:/usr/local/go/bin

# require PROGRAM...: fails unless each is on the PATH.
require() {
	local program
	for program; do
		if ! command -v "$program" >/dev/null; then
			echo "This needs $program, which is not on the PATH. See \"Set up\" in CONTRIBUTING.md." >&2
			return 1
		fi
	done
}

# install_debian_packages PACKAGE...: needs root only if one is missing.
install_debian_packages() {
	require dpkg || return
	if dpkg -s "$@" >/dev/null 2>&1; then
		return
	fi
	if ((EUID != 0)); then
		echo "This needs root, to install those that are missing of: $*" >&2
		return 1
	fi
	apt-get -qq update
	DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$@" >/dev/null
}

# download_debian_packages NAME PACKAGE...: puts the .deb files into $cache/NAME.
download_debian_packages() {
	local folder=$cache/$1
	if [[ -d $folder ]]; then
		return
	fi
	rm -rf "$folder.new"
	mkdir -p "$folder.new"
	apt-get -qq update
	env -C "$folder.new" apt-get -qq -o APT::Sandbox::User=root download "${@:2}" || return
	mv "$folder.new" "$folder"
}

# install_conda_packages NAME PROGRAM PACKAGE...: makes the environment $cache/NAME, unless it has PROGRAM.
install_conda_packages() {
	local folder=$cache/$1
	if [[ -x $folder/bin/$2 ]]; then
		return
	fi
	require micromamba || return
	micromamba create -q -y -p "$folder" --override-channels -c conda-forge "${@:3}"
}

# install_go_program PACKAGE@VERSION
install_go_program() {
	GOBIN=$cache/bin go install "$1"
}

# The linters come first on the PATH, since other versions would find other faults.
install_linters() {
	local from_conda=(actionlint=1.7.12 shellcheck=0.11.0 python=3.11 pip)
	local from_pypi=(mypy==2.5.0 ruff==0.17.8)
	# The folder is named after the versions, so that a change of one takes effect.
	local name
	name=lint-$(cksum <<<"${from_conda[*]}" | cut -d ' ' -f 1)
	install_conda_packages "$name" pip "${from_conda[@]}"
	"$cache/$name/bin/pip" install --quiet --root-user-action=ignore "${from_pypi[@]}"
	install_go_program github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
	PATH=$cache/bin:$cache/$name/bin:$PATH
}

# What a node runs is unpacked and not installed, since installing containerd would start it on this machine.
unpack_node_programs() {
	if [[ -d $cache/node ]]; then
		return
	fi
	download_debian_packages node-packages busybox-static containerd containernetworking-plugins runc || return
	local deb
	for deb in "$cache"/node-packages/*.deb; do
		dpkg-deb -x "$deb" "$cache/node-packages/root" || return
	done
	mv "$cache/node-packages/root" "$cache/node"
	rm -r "$cache/node-packages"
}

# The stages "integration" and "sandbox" both need these.
install_cluster_tools() {
	install_debian_packages curl docker-registry gcc iproute2 libc6-dev libseccomp2 openssl python3 skopeo
	install_conda_packages kubernetes kube-scheduler kubernetes-server=1.34 kubernetes-client=1.34 etcd kubernetes-helm
	unpack_node_programs
	PATH+=:$cache/kubernetes/bin:$cache/node/usr/bin:$cache/node/usr/sbin:$cache/node/bin:$cache/node/usr/lib/cni
}

install_integration_tools() {
	install_debian_packages acl binutils chromium clang-22 clang-tools-22 debian-archive-keyring hyperfine \
		libfile-which-perl liburi-encode-perl lld-22 llvm-22 nginx-light perl prometheus prometheus-node-exporter \
		qemu-user rpm shellcheck squashfs-tools strace systemd time ucf umoci unzip xz-utils zip zstd
	# The corpus and the oracle download through apt's lists, so those are wanted in any case.
	apt-get -qq update
	install_conda_packages apptainer apptainer apptainer
	# The oldest Python that the module gpu_agent supports, and uv.
	install_conda_packages python uv python=3.9 pip uv wheel
	# The tests of action.yml check the manual's workflow.
	install_conda_packages actionlint actionlint actionlint
	PATH+=:$cache/apptainer/bin:$cache/python/bin:$cache/actionlint/bin
}

# Slurm would be started too, so it is only downloaded. tools/cluster/slurm.sh installs it in the sandbox.
install_slurm() {
	install_debian_packages libdbus-1-3 libhwloc15 libjson-c5 liblua5.1-0 libmunge2 libnuma1 \
		libreadline8 libyaml-0-2
	download_debian_packages slurm munge slurm-client slurm-wlm-basic-plugins slurmctld slurmd
}
