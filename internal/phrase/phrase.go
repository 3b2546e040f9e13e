// Package phrase has the words with which a message refers to one of the caller's settings.
//
// A Go or Python program has no command line, so these name no flag. Our commands show each with the flag
// that it stands for: see package flaghint, which finds a phrase by its words. So a phrase must be words
// that occur in no other message.
package phrase

// What a wrong call is about. Each starts a message.
const (
	Runtime   = "the given runtime"
	Root      = "the given root"
	Platform  = "the given platform"
	Variable  = "the given variable"
	Required  = "the required component"
	Optional  = "the optional component"
	Host      = "the given machine"
	GPUs      = "the given GPUs"
	CAFile    = "the given CA file"
	PlainHTTP = "the option for plain HTTP"
	Mirror    = "the option for a mirror"
)

// What the caller did, or can do.
const (
	RuntimeWasNamed      = "named by the caller"
	NameRuntime          = "name the release to judge with"
	OrNameRelease        = "or name the runtime's release"
	DeepVerifies         = "a deep read expands and verifies it"
	WhichDeepVerifies    = "which a deep read verifies"
	DeepCounts           = "a deep read counts them"
	DeepSearches         = "a deep read searches their data for it"
	NoCacheReads         = "without the cache, the image itself is read"
	SayWhereLibraryIs    = "give the root of a system that has it, or set LD_LIBRARY_PATH to its folder"
	SayWhereLibrariesAre = "give the root of a system that has them, or set LD_LIBRARY_PATH to their folder"
	AndRoot              = "and name the root of its system if that is another"
	SystemAsRoot         = "give a system's folder as the root"
	ThatAsRoot           = "give that as the root"
	ArchiveAsPath        = "give an archive or image as a path to inspect"
	NameOwnData          = "name its own by setting"
	GiveVariables        = "any GPU variables as the workload's environment"
	OneVariableEach      = "give each variable by itself"
	RequiredAndOptional  = "is both required and optional"
	ProcessAlone         = "a process is judged by what it has loaded, in its own root: give it no paths and no root"
	JudgeMachine         = "to judge the machine instead, read it from the folder \"/\""
	ImagineYours         = "describe yours by its target, such as gfx1100"
	JudgeAnother         = "to judge for another, name its GPUs"
	NameYours            = "name yours by its target"
	OneMachineEach       = "describe each machine by itself"
	WhereTargetIs        = "which rocminfo shows on its machine"
	TakeSnapshot         = "or take the snapshot again"
	ChoosePlatform       = "choose one of those platforms"
	NameAuthority        = "a private authority must be named in a CA file"
	AllowPlainHTTP       = "allow plain HTTP for"
	NameUnused           = "name those that it does not use as optional"
	ListRegistry         = "list among the registries"
)
