package inventory

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/software"
)

// levelsBelow is how deep GPU software is sought below a library folder, as in ggml/backends0.
const levelsBelow = 2

// notSearched are the folders below a library folder that hold many files and no GPU software, or that
// another search covers. Fedora's rocm holds a copy of each library for each family of GPUs, which
// counts only when LD_LIBRARY_PATH selects it.
var notSearched = []string{
	"debug", "dri", "firmware", "gcc", "gconv", "git-core", "jvm", "locale", "modules", "node_modules",
	"systemd", "terminfo", "udev",
	"hipblaslt", "hipsparselt", "ollama", "rocblas", "rocm",
}

// findBelow returns an installation for each folder below the system's library folders that holds GPU
// code. A program gets such software only by asking for it, so it has no say in the system's verdict.
func findBelow(files *overlay.FS, rocm *rocmInstallations) []*installation {
	byName := map[string]*installation{}
	for _, top := range foldersBelow(files, rocm) {
		found := gpuFilesIn(files, top)
		// Many systems have folders that are closed to users, and what a user cannot read a user cannot load.
		var problems []software.Finding
		for _, failure := range files.TakeFailures() {
			if !errors.Is(failure.Err, fs.ErrPermission) {
				problems = append(problems, Unreadable(failure.Path, failure.Err))
			}
		}
		if len(found)+len(problems) == 0 {
			continue
		}
		name := stackName(top.Name)
		if byName[name] == nil {
			byName[name] = &installation{name: name, listed: true}
		}
		in := byName[name]
		in.folders = append(in.folders, top)
		in.files = append(in.files, found...)
		in.problems = append(in.problems, problems...)
	}
	var all []*installation
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, byName[name])
	}
	return all
}

func foldersBelow(files *overlay.FS, rocm *rocmInstallations) []*node {
	var tops []*node
	for _, dir := range rocm.systemFolders {
		if installationOf(dir) != nil {
			continue
		}
		for _, entry := range files.List(dir) {
			isCovered := strings.HasPrefix(entry.Name, "python") || rocm.holding(entry) != nil
			if entry.IsDir() && !isCovered && !slices.Contains(notSearched, entry.Name) {
				tops = append(tops, entry)
			}
		}
	}
	return tops
}

// gpuFilesIn returns the libraries and programs in a folder, and in those just below it, if any has GPU
// code. The others count too, since they may get theirs from a library, and ld.so may refuse them.
func gpuFilesIn(files *overlay.FS, top *node) []overlay.Found {
	var candidates []*node
	dirs := []*node{top}
	for range levelsBelow {
		var next []*node
		for _, dir := range dirs {
			for _, entry := range files.List(dir) {
				mayBeProgram := !strings.Contains(entry.Name, ".")
				if entry.IsDir() {
					next = append(next, entry)
				} else if entry.IsRegular() && (mayBeProgram || facts.IsLibraryName(entry.Name)) {
					candidates = append(candidates, entry)
				}
			}
		}
		dirs = next
	}
	files.Read(candidates)
	var found, withoutCode []overlay.Found
	for _, file := range candidates {
		read := files.Facts(file)
		readFailed := facts.IsTransient(read.Err) && !errors.Is(read.Err, fs.ErrPermission)
		isForROCm := read.HasCode() && read.Dynamic() != nil
		if isForROCm || readFailed || facts.PromisesGPUCode(file.Name) {
			found = append(found, overlay.Found{Entry: file, File: file})
		} else if read.Err == nil && read.Dynamic() != nil {
			withoutCode = append(withoutCode, overlay.Found{Entry: file, File: file})
		}
	}
	if len(found) == 0 {
		return nil
	}
	return append(found, withoutCode...)
}

// stackName turns a folder's name into one that fits a node's label, and that no other kind of stack has.
func stackName(folder string) string {
	const longest = 50
	name := strings.Map(func(r rune) rune {
		if (r >= 'a' && r <= 'z') || (r >= '0' && r <= '9') || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, strings.ToLower(folder))
	name = strings.Trim(name[:min(len(name), longest)], "-._")
	isTaken := slices.Contains([]string{"", software.System, software.Environment, distribution, "opt"}, name)
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	if isTaken || slices.ContainsFunc([]string{"rocm", "ollama", "python"}, hasPrefix) {
		return strings.TrimSuffix("lib-"+name, "-")
	}
	return name
}
