package kfd

import (
	"io/fs"
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
)

const processDir = "sys/class/kfd/kfd/proc"

// Process is proc/PID: a process that has opened the driver.
type Process struct {
	PID  int           // in the host's PID namespace
	VRAM map[int]int64 // bytes, by gpu_id; a process lists every GPU that it may use
}

// Processes returns the processes in the order of their ids. It reads only counters that the
// driver keeps in memory, and leaves out a process that exits meanwhile.
func Processes(root fs.FS) ([]Process, error) {
	pids, err := attr.Numbered(root, processDir, "")
	var all []Process
	for _, pid := range pids {
		if vram := readVRAM(root, pid); len(vram) > 0 {
			all = append(all, Process{PID: pid, VRAM: vram})
		}
	}
	return all, err
}

// readVRAM sums the vram_ID files of a process. Its first context has them in the process's folder,
// and each further one in a folder context_N there.
func readVRAM(root fs.FS, pid int) map[int]int64 {
	vram := map[int]int64{}
	dir := processDir + "/" + strconv.Itoa(pid)
	for _, context := range addContext(vram, root, dir) {
		addContext(vram, root, dir+"/"+context)
	}
	return vram
}

// addContext adds the vram_ID files of one folder, and returns the contexts below it. Files that are
// gone are left out.
func addContext(vram map[int]int64, root fs.FS, dir string) (contexts []string) {
	entries, _ := fs.ReadDir(root, dir)
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, "context_") {
			contexts = append(contexts, name)
		}
		id, isVRAM := attr.NumberAfter(name, "vram_")
		if !isVRAM {
			continue
		}
		if used, err := attr.Int(root, dir+"/"+name); err == nil {
			vram[id] += used
		}
	}
	return contexts
}

// GPUID returns a node's gpu_id, by which Process names it. It changes on a repartition.
func GPUID(root fs.FS, node int) (int, error) {
	id, err := attr.Int(root, nodeDir(node)+"/gpu_id")
	return int(id), err
}
