// Package limits holds every bound on the size, count and nesting of input. Each lies well
// above what real software brings; docs/limits.md lists them.
package limits

import "fmt"

// Machines.
const (
	SysfsFileBytes = 1 << 20
	SnapshotBytes  = 64 << 20
	SnapshotLines  = 1 << 20
	PathDepth      = 256
	LinkHops       = 40 // as in Linux
)

// Code objects.
const (
	Sections        = 1 << 20
	TableBytes      = 64 << 20 // a section name table, a kpack table of contents, kernel metadata
	NameBytes       = 4096     // an entry id, a library's name, a member's path
	SearchPathBytes = 64 << 10
	NeededLibraries = 4096
	Symbols         = 1 << 22
	SymbolBytes     = 1 << 20 // the name of one
	SymbolVersions  = 4096
	BundleEntries   = 1024
	Bundles         = 1 << 16
	ExpandedBytes   = 32 << 30 // one compressed bundle
	WindowBytes     = 512 << 20
	ExpansionRatio  = 2048 // expanded over compressed size, for streams past ExpansionFloor
	ExpansionFloor  = 64 << 20
	OffloadStrings  = 64
	KpackObjects    = 1 << 20
)

// Trees, archives and images.
const (
	MetadataBytes  = 64 << 20 // package databases and other text that is read whole
	Folders        = 1 << 18  // that the paths of one archive or snapshot lead through
	ArchiveMembers = 4 << 20
	MemberBytes    = 64 << 30
	Layers         = 1024
	WatchedFolders = 4096      // and those with GPU code or package data
	ArchiveText    = 256 << 20 // all the package data and configuration of one archive
	ArchiveNames   = 512 << 20 // all the names and link targets of one archive
	ArchiveSymbols = 1 << 30   // the symbols of all the libraries of one archive
	SparseBytes    = 4 << 30
	StreamRatio    = 500 // expanded over compressed size, for archives past StreamFloor
	StreamFloor    = 512 << 20
	XZBlocks       = 1 << 20
	XZBytesPerCore = 48 << 20 // for blocks that are decoded side by side
)

// SquashFS and SIF.
const (
	FileBlocks     = 1 << 19 // MemberBytes in blocks of the usual size
	SIFDescriptors = 4096
	ScriptBytes    = 64 << 10 // a start-up script, or the value of one of its variables
	ScriptBrackets = 4096
	ScriptSteps    = 4 << 20
	ScriptDepth    = 16
)

// Stored and attached facts.
const (
	StoreBytes     = 512 << 20
	StoreFiles     = 4096
	FactsBytes     = 1 << 30 // of one image or archive, expanded
	FactsLineBytes = 32 << 20
	FactsValues    = 32 << 20
	AttachedBytes  = 128 << 20 // of one layer, as they are fetched
)

// Registries and URLs.
const (
	Tries             = 4 // in a row that bring nothing
	RetryAfterSeconds = 120
	Redirects         = 10
	ConfigBytes       = 8 << 20   // of an image in a registry
	DownloadBytes     = 256 << 30 // of a file by URL
)

// The server.
const (
	Connections = 48
	Requests    = 256 // at once, which only HTTP/2 can bring on that many connections

	KubeletAnswerBytes = 2 << 20 // many times what a node with a thousand pods sends
)

// Error reports input that is past a limit.
type Error struct {
	What       string
	Got, Limit uint64
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s is %d, past the limit of %d", e.What, e.Got, e.Limit)
}

// Check returns an *Error if got exceeds limit.
func Check[N ~int | ~int64 | ~uint32 | ~uint64](what string, got N, limit uint64) error {
	if uint64(got) > limit {
		return &Error{what, uint64(got), limit}
	}
	return nil
}
