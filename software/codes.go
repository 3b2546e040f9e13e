package software

// These are the values of [Finding.Code]. docs/findings.md gives the cause and the cure of each. A code
// keeps its meaning for good, and new ones may be added.

// Code that will not load.
const (
	// CodeNoCodeForTarget says that a file has no code for the GPU.
	CodeNoCodeForTarget = "no-code-for-target"
	// CodeFeatureMismatch says that the code is for this processor, with another setting of xnack or sramecc.
	CodeFeatureMismatch = "feature-mismatch"
	// CodeOtherGPULacksCode says that this GPU is covered, but HIP gives up at another visible one.
	CodeOtherGPULacksCode = "other-gpu-lacks-code"
	// CodeMislabelledEntry says that the selected entry of a bundle holds code for another target than its id says.
	CodeMislabelledEntry = "mislabelled-entry"
	// CodeInvalidCodeObject says that a code object is not linked, or lacks a part that the runtime needs.
	CodeInvalidCodeObject = "invalid-code-object"
	// CodeUnsupportedObjectVersion says that the runtime is too old or too new for a code object.
	CodeUnsupportedObjectVersion = "unsupported-object-version"
	// CodeUnsupportedCompression says that the runtime cannot open a compressed bundle.
	CodeUnsupportedCompression = "unsupported-compression"
	// CodeTensileDataMissing says that rocBLAS or a library like it has no kernel data for the GPU.
	CodeTensileDataMissing = "tensile-data-missing"
	// CodeTensilePathWrong says that a variable sends such a library to a folder without kernel data.
	CodeTensilePathWrong = "tensile-path-wrong"
	// CodeBuiltForCUDA says that the software is built for NVIDIA's GPUs.
	CodeBuiltForCUDA = "built-for-cuda"
	// CodeBuiltForWindows says that the only GPU code is in a Windows library.
	CodeBuiltForWindows = "built-for-windows"
	// CodeKpackUnsupported says that the code lies in kpack archives, which this HIP does not read.
	CodeKpackUnsupported = "kpack-unsupported"
	// CodeKpackArchiveMissing says that no kpack archive for the GPU is on the library's search path.
	CodeKpackArchiveMissing = "kpack-archive-missing"
	// CodeKpackKernelMissing says that the kpack archive that is opened lacks the library's kernels.
	CodeKpackKernelMissing = "kpack-kernel-missing"
)

// Software that cannot start.
const (
	// CodeMissingLibrary says that a needed library was not found.
	CodeMissingLibrary = "missing-library"
	// CodeMissingSymbolVersion says that a library is older than the one that the software was built with.
	CodeMissingSymbolVersion = "missing-symbol-version"
	// CodeUndefinedSymbol says that no library defines a symbol that is needed at the start.
	CodeUndefinedSymbol = "undefined-symbol"
	// CodeExecutableStack says that a plugin asks for an executable stack, which this glibc refuses.
	CodeExecutableStack = "executable-stack"
	// CodeMisalignedSegment says that a library has a segment that cannot be mapped.
	CodeMisalignedSegment = "misaligned-segment"
)

// GPUs that the runtime does not offer.
const (
	// CodeDevicePermission says that the process cannot open /dev/kfd or the GPU's render node.
	CodeDevicePermission = "device-permission"
	// CodeNoVisibleGPU says that every GPU is hidden.
	CodeNoVisibleGPU = "no-visible-gpu"
	// CodeRuntimeLacksGPU says that HIP or ROCr does not know the processor.
	CodeRuntimeLacksGPU = "runtime-lacks-gpu"
	// CodeGPUUnavailable says that the kernel does not offer the card for computing.
	CodeGPUUnavailable = "gpu-unavailable"
	// CodeOverrideMalformed says that HSA_OVERRIDE_GFX_VERSION is not three numbers.
	CodeOverrideMalformed = "override-malformed"
	// CodeOldGPUStopsRuntime says that ROCr does not start beside a GPU that is too old for it.
	CodeOldGPUStopsRuntime = "old-gpu-stops-runtime"
	// CodeGPUMasked says that a variable or the device cgroup hides the GPU, so that it does not count.
	CodeGPUMasked = "gpu-masked"
)

// Overrides and hazards.
const (
	// CodeOverrideIncompatible says that an override makes the runtime accept code that the GPU cannot run.
	CodeOverrideIncompatible = "override-incompatible"
	// CodeOverrideAtRisk says that the GPU differs from the one that an override presents it as.
	CodeOverrideAtRisk = "override-at-risk"
	// CodeOverrideHarmless says that the override is needed, and safe.
	CodeOverrideHarmless = "override-harmless"
	// CodeOverrideNeedless says that everything loads without the override.
	CodeOverrideNeedless = "override-needless"
	// CodeVariableIgnored says that a variable looks as if it acted, and does not.
	CodeVariableIgnored = "variable-ignored"
	// CodeSteppingPatch says that the code loads only because this runtime is patched.
	CodeSteppingPatch = "stepping-patch"
	// CodeSteppingUnsafe says that that patch accepts code with instructions that the GPU lacks.
	CodeSteppingUnsafe = "stepping-unsafe"
	// CodeIntegratedGPUFails says that only the integrated GPU fails.
	CodeIntegratedGPUFails = "integrated-gpu-fails"
	// CodeGenericWrongFamily says that the runtime accepts generic code on a GPU of another family.
	CodeGenericWrongFamily = "generic-wrong-family"
	// CodeGFX1151WaveSaveArea says that a gfx1151 may crash under load with this kernel or this ROCm.
	CodeGFX1151WaveSaveArea = "gfx1151-wave-save-area"
	// CodeRocBLASMixedGPUs says that this rocBLAS can mix up the kernels of different GPUs in one process.
	CodeRocBLASMixedGPUs = "rocblas-mixed-gpus"
	// CodeEmbeddedCodeForOtherGPUs says that no code object in a library's data loads on the GPU.
	CodeEmbeddedCodeForOtherGPUs = "embedded-code-for-other-gpus"
	// CodeNoLibraryForTarget says that there is a library for each of several GPUs, and none for this one.
	CodeNoLibraryForTarget = "no-library-for-target"
	// CodeRuntimeShadowed says that two installations of HIP can be reached, and the search path decides.
	CodeRuntimeShadowed = "runtime-shadowed"
)

// What is not known. These make the verdict unknown, unless something else fails.
const (
	// CodeUnreadable says that a file, folder or archive could not be read whole.
	CodeUnreadable = "unreadable"
	// CodeLoadFailed says that ld.so did not load GPU software, and the files do not show why.
	CodeLoadFailed = "load-failed"
	// CodeVariableSetLate says that a process may have changed a variable after its runtime had read it.
	CodeVariableSetLate = "variable-set-late"
	// CodeCodeNotFound says that a package has libraries for a processor, and their GPU code was not found.
	CodeCodeNotFound = "code-not-found"
	// CodeMissingComponent says that no component has a name that was required.
	CodeMissingComponent = "missing-component"
	// CodeUnrecognisedCode says that a processor or the version of a code object is newer than those we know.
	CodeUnrecognisedCode = "unrecognised-code"
	// CodeUncertain says that the verdict depends on something that is not known of the runtime or the GPU.
	CodeUncertain = "uncertain"
)

// Notes.
const (
	// CodeOptionalComponentMissing says that an optional component would not load.
	CodeOptionalComponentMissing = "optional-component-missing"
	// CodeSeveralGPUsNeedComponent says that a job on one GPU works, and one that spans several would fail.
	CodeSeveralGPUsNeedComponent = "several-gpus-need-component"
	// CodeLibraryNotFound says that a needed library was not found, which the system may have.
	CodeLibraryNotFound = "library-not-found"
	// CodeTakenAs says that a name was taken to mean a program on PATH, or a Python environment.
	CodeTakenAs = "taken-as"
	// CodeRuntimeAssumed says that no runtime was found, and one was assumed.
	CodeRuntimeAssumed = "runtime-assumed"
	// CodeRuntimeNewer says that the runtime is newer than those we know, so the newest known rules apply.
	CodeRuntimeNewer = "runtime-newer"
	// CodePartlyRead says that some compressed code was judged by the id of its entry.
	CodePartlyRead = "partly-read"
	// CodeCompiledAtRunTime says that some kernels are compiled at their first use, and are not judged.
	CodeCompiledAtRunTime = "compiled-at-run-time"
	// CodeAttachedFacts says that an image was judged by the facts that were attached to it, and not read.
	CodeAttachedFacts = "attached-facts"
	// CodeNotJudged says that a file has GPU code that says nothing about support.
	CodeNotJudged = "not-judged"
	// CodeArchiveSkipped says that an archive inside an environment or a system was not opened.
	CodeArchiveSkipped = "archive-skipped"
)
