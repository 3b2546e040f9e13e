package telemetry

import (
	"strings"

	"github.com/prometheus/procfs"
)

// Owner is the workload that a process belongs to.
type Owner struct {
	Kind OwnerKind `json:"kind"`
	ID   string    `json:"id,omitempty"`
}

// OwnerKind says what an owner is.
type OwnerKind string

const (
	ownerPod     OwnerKind = "pod"
	ownerSlurm   OwnerKind = "slurm"
	ownerSystemd OwnerKind = "systemd"
	ownerUnknown OwnerKind = "unknown"
)

var unknownOwner = Owner{Kind: ownerUnknown}

// ownerOf reads a process's cgroups. Pods and jobs lie inside systemd units, so they come first. With
// cgroup v1 there is a path for each controller, and Slurm uses only some of those.
func ownerOf(groups []procfs.Cgroup) Owner {
	owner := unknownOwner
	for _, group := range groups {
		folders := strings.Split(validUTF8(group.Path), "/")
		if workload, ok := podOrJob(folders); ok {
			return workload
		}
		if unit, ok := systemdUnit(folders); ok {
			owner = Owner{Kind: ownerSystemd, ID: unit}
		}
	}
	return owner
}

// podOrJob returns the outermost pod or Slurm job in a cgroup's path.
func podOrJob(folders []string) (Owner, bool) {
	belowSlurm := false
	for _, folder := range folders {
		if uid, ok := podUID(folder); ok {
			return Owner{Kind: ownerPod, ID: uid}, true
		}
		if id, ok := slurmJobID(folder); ok && belowSlurm {
			return Owner{Kind: ownerSlurm, ID: id}, true
		}
		if strings.Contains(folder, "slurm") {
			belowSlurm = true
		}
	}
	return Owner{}, false
}

// podUID reads the name of a pod's cgroup. The kubelet calls it "podUID", or under systemd something
// like "kubepods-burstable-podUID.slice", with underscores for the UID's dashes.
func podUID(folder string) (string, bool) {
	const uidDigits = 32
	name := strings.TrimSuffix(folder, ".slice")
	at := strings.LastIndex(name, "pod")
	startsWord := at == 0 || (at > 0 && name[at-1] == '-')
	if !startsWord {
		return "", false
	}
	uid := strings.ReplaceAll(name[at+len("pod"):], "_", "-")
	return uid, len(uid) >= uidDigits && consistsOf(uid, "0123456789abcdef-")
}

// slurmJobID reads the name of a job's cgroup: "job_123", or from Slurm 26.05 a SLUID such as
// "sEKNKTV3WPV500".
func slurmJobID(folder string) (string, bool) {
	const sluidDigits = 13
	if id, ok := strings.CutPrefix(folder, "job_"); ok {
		return id, true
	}
	digits, ok := strings.CutPrefix(folder, "s")
	return folder, ok && len(digits) == sluidDigits && consistsOf(digits, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
}

// systemdUnit returns the outermost service or scope in a cgroup's path. A login session has a new
// name each time, so the user's slice above it stands for it.
func systemdUnit(folders []string) (string, bool) {
	for i, folder := range folders {
		switch {
		case strings.HasPrefix(folder, "session-") && i > 0:
			return folders[i-1], true
		case strings.HasSuffix(folder, ".service"), strings.HasSuffix(folder, ".scope"):
			return folder, true
		}
	}
	return "", false
}

func consistsOf(text, alphabet string) bool { return strings.Trim(text, alphabet) == "" }
