package ldso

import "github.com/gpu-agent/gpu-agent/internal/overlay"

// residents are the files that a process has mapped already.
type residents struct {
	files    map[*overlay.Node]bool
	bySoname map[string]*overlay.Node
}

func newResidents(files *overlay.FS, mapped []*overlay.Node) residents {
	if len(mapped) == 0 {
		return residents{}
	}
	r := residents{files: map[*overlay.Node]bool{}, bySoname: map[string]*overlay.Node{}}
	for _, file := range mapped {
		r.files[file] = true
		if dynamic := files.Facts(file).Dynamic(); dynamic != nil && dynamic.Soname != "" {
			r.bySoname[dynamic.Soname] = file
		}
	}
	return r
}

// IsResident reports whether a file is among Options.Resident.
func (l *Linker) IsResident(file *overlay.Node) bool { return l.resident.files[file] }
