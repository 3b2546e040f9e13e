package view

import (
	"io"
	"slices"

	"github.com/gpu-agent/gpu-agent/codeobj"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
)

// WriteScanJSON writes every file and component of the stacks.
func WriteScanJSON(w io.Writer, version string, stacks []*software.Stack) error {
	// The lists are empty rather than nil, so that they are never null.
	files := []scannedFile{}
	components := []scannedComponent{}
	for _, stack := range stacks {
		for _, file := range stack.Files {
			files = append(files, summarizeFile(file))
		}
		for _, component := range stack.Components {
			components = append(components, summarizeComponent(stack, component))
		}
	}
	return WriteJSON(w, struct {
		stamp
		Artifacts  []software.Artifact `json:"artifacts,omitempty"`
		Files      []scannedFile       `json:"files"`
		Components []scannedComponent  `json:"components"`
		Excused    []software.Excuse   `json:"excused"`
		Errors     []fileError         `json:"errors"`
	}{
		stamp:      newStamp(version),
		Artifacts:  artifactsOf(stacks),
		Files:      files,
		Components: components,
		Excused:    excusesOf(stacks),
		Errors:     problemsOf(stacks),
	})
}

func excusesOf(stacks []*software.Stack) []software.Excuse {
	excuses := []software.Excuse{}
	for _, stack := range stacks {
		excuses = append(excuses, stack.Excused...)
	}
	return excuses
}

type scannedComponent struct {
	Stack       string            `json:"stack,omitempty"`
	Name        string            `json:"name"`
	Path        string            `json:"path"`
	Optional    bool              `json:"optional,omitempty"`
	Targets     []isa.Target      `json:"targets,omitzero"`
	DataTargets []isa.Target      `json:"data_targets,omitzero"`
	Runtime     *software.Runtime `json:"runtime"`
}

// scannedFile is the counts of one file.
type scannedFile struct {
	Path       string          `json:"path"`
	Format     codeobj.Format  `json:"format"`
	Bundles    int             `json:"bundles"`
	Compressed int             `json:"compressed_bundles,omitempty"`
	Targets    []scannedTarget `json:"targets"`
	KpackName  string          `json:"kpack_kernel_name,omitempty"`
	KpackPaths []string        `json:"kpack_search_paths,omitempty"`
	NotJudged  string          `json:"not_judged,omitempty"`
}

// scannedTarget is the counts of one target in a file.
type scannedTarget struct {
	ID       isa.Target   `json:"id"`
	Objects  int          `json:"objects"`
	Versions []int        `json:"versions,omitempty"`
	Unread   int          `json:"unread,omitempty"`      // objects that are known by their entry ids only
	Kernels  int          `json:"kernels,omitempty"`     // counted with --deep
	Labels   []isa.Target `json:"labelled_as,omitempty"` // entry ids that name another target
}

func summarizeComponent(stack *software.Stack, component *software.Component) scannedComponent {
	code, data := component.Targets()
	return scannedComponent{
		Stack:       stack.Name,
		Name:        component.Name,
		Path:        component.Path,
		Optional:    component.Optional,
		Targets:     code,
		DataTargets: data,
		Runtime:     component.Runtime,
	}
}

func summarizeFile(file software.File) scannedFile {
	code := file.Code
	summary := scannedFile{Path: file.Path, Format: code.Format, NotJudged: file.NotJudged, Targets: []scannedTarget{}}
	if ref := code.KpackRef; ref != nil {
		summary.KpackName = ref.KernelName
		summary.KpackPaths = ref.SearchPaths
		summary.Bundles = ref.Records
	}
	for _, bundle := range code.Bundles {
		if bundle.Container != codeobj.Bare && bundle.Container != codeobj.Embedded {
			summary.Bundles += bundle.Count
		}
		if bundle.Container == codeobj.Compressed {
			summary.Compressed += bundle.Count
		}
	}
	for _, target := range isa.SortTargets(code.AppendTargets(nil)) {
		summary.Targets = append(summary.Targets, summarizeTarget(code, target))
	}
	return summary
}

func summarizeTarget(code *codeobj.File, target isa.Target) scannedTarget {
	summary := scannedTarget{ID: target}
	for object, count := range code.Objects {
		if object.Name() != target {
			continue
		}
		summary.Objects += count
		summary.Kernels += object.Kernels * count
		if object.Unread {
			summary.Unread += count
		}
		if object.Version != 0 && !slices.Contains(summary.Versions, object.Version) {
			summary.Versions = append(summary.Versions, object.Version)
		}
		mislabelled := object.ID != "" && object.Label != target
		if mislabelled && !slices.Contains(summary.Labels, object.Label) {
			summary.Labels = append(summary.Labels, object.Label)
		}
	}
	slices.Sort(summary.Versions)
	return summary
}
