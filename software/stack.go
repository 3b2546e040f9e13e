// Package software describes software as plain data: stacks of components, the GPU code that they
// hold, and the runtimes that load them. It does no I/O.
//
// Only the names that the module's api/stable.txt lists are stable. The others may change in any release.
package software

import (
	"github.com/gpu-agent/gpu-agent/codeobj"
)

// System is the name of the stack that /opt/rocm or ld.so selects.
const System = "system"

// Environment is the name of the stack in the caller's active virtual or conda environment.
const Environment = "environment"

// Stack is software that is judged as a whole.
type Stack struct {
	Name       string
	Components []*Component
	Files      []File            // every file with GPU code, judged or not
	Env        map[string]string // the workload's environment
	// Searched lists the folders in which software was sought because none was named, in the order
	// of the search. All the stacks of one search have the same list.
	Searched []string
	// Artifacts lists what was named, in that order. It is empty unless digests were asked for.
	Artifacts []Artifact

	Excused []Excuse // what looks as if it could hold GPU code, and is left out by rule

	Problems []Finding // each makes the verdict unknown
	Notes    []Finding
}

// IsEmpty reports whether nothing was found: no GPU code, and nothing that could not be read.
func (s *Stack) IsEmpty() bool {
	return len(s.Files)+len(s.Components)+len(s.Problems) == 0
}

// Artifact is a file, folder or image that was named as a part of a stack.
type Artifact struct {
	// Name is as it was given, less the secrets that a URL may hold.
	Name string `json:"name"`
	// Digest is as in "sha256:HEX", and DigestOf says of what. Both are empty for a folder, for a file
	// that is no archive, for a URL that was read in ranges, and for what could not be read.
	Digest   string        `json:"digest,omitempty"`
	DigestOf DigestSubject `json:"digest_of,omitempty"`
}

// DigestSubject says which bytes a digest is of.
type DigestSubject string

// The subjects of a digest.
const (
	DigestOfFile     DigestSubject = "file"     // the whole archive, as sha256sum gives it
	DigestOfManifest DigestSubject = "manifest" // the image's manifest for one platform
)

// File is a file with GPU code.
type File struct {
	Path string
	Code *codeobj.File
	// NotJudged gives the reason why the file says nothing about support, if that is so.
	NotJudged string
}

// Excuse is a file or link that has no say in the verdict, and the rule that says so.
type Excuse struct {
	Path string `json:"path"`
	Rule string `json:"rule"`
}

// Finding is something that bears on a verdict. Its Code is one of this package's constants, such as
// [CodeNoCodeForTarget], and is for programs. Its Message is for people, and the wording may change.
type Finding struct {
	Code    string `json:"code"`
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
	// Transient says that the system refused a read, so that another try may succeed.
	Transient bool `json:"transient,omitempty"`
}
