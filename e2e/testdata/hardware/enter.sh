#!/bin/sh
# enter.sh SYSTEM MACHINE REPOSITORY COMMAND...: runs a command on a pretended machine with AMD GPUs.
#
# SYSTEM holds usr/, with ROCm. MACHINE holds sys/, dev/, etc/ and cpuinfo, and becomes the root.
# The repository is at /repository there. Run it under "unshare --map-root-user --mount".
set -eu
system=$1 machine=$2 repository=$3
shift 3

cd "$machine"
mkdir -p usr proc repository tmp dev/shm
touch dev/null
ln -s usr/bin usr/lib usr/lib64 .
mount -n --bind -o ro "$system/usr" usr
mount -n --bind -o ro "$repository" repository
mount -n --bind /dev/null dev/null
mount -n --rbind /proc proc
mount -n --bind cpuinfo proc/cpuinfo

# The mock does not cover images.
exec chroot . /usr/bin/env -i PATH=/usr/bin HSA_DISABLE_IMAGE=1 "$@"
