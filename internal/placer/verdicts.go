package placer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/software"
)

// imageName stands before each path in the stack of an image.
var imageName = regexp.MustCompile(`docker://[^\s!]+!`)

// withoutImageName gives the paths in a text as the container sees them.
func withoutImageName(text string) string { return imageName.ReplaceAllString(text, "") }

// classVerdict is the little that the placer keeps of a report.
type classVerdict struct {
	class   string
	present bool // some node has this class
	// verdict holds for a container that may be given any of the node's GPUs.
	verdict compat.Verdict
	// failsOnEachGPU says that it fails whichever GPU it is given.
	failsOnEachGPU bool
	cause, cure    string
}

// judgeClasses judges a stack on the classes that are present, and on those that could join.
func judgeClasses(stack *software.Stack, present []string) []classVerdict {
	var verdicts []classVerdict
	for _, judged := range fleet.JudgeClasses(withoutMasks(stack), present) {
		verdicts = append(verdicts, summarise(judged))
	}
	return verdicts
}

func summarise(judged fleet.ClassReport) classVerdict {
	report := judged.Report
	summary := classVerdict{class: judged.Class, present: judged.Present, verdict: report.EveryGPU()}
	if report.Verdict == compat.Unknown {
		summary.verdict = compat.Unknown
	}
	if summary.verdict.OK() {
		return summary
	}
	summary.failsOnEachGPU = summary.verdict == compat.Fails && !slices.ContainsFunc(report.GPUs, mayWorkAlone)
	summary.cause = causeOf(report, summary.verdict)
	summary.cure = cureOf(report)
	return summary
}

// withChoiceOfGPU returns the verdicts for a container whose claim selects among a node's GPUs. We cannot
// tell which it selects, so it fails only where it would on each.
func withChoiceOfGPU(verdicts []classVerdict) []classVerdict {
	changed := slices.Clone(verdicts) // pods with the same image share them
	for i, v := range changed {
		if v.verdict == compat.Fails && !v.failsOnEachGPU {
			changed[i].verdict = compat.Unknown
		}
	}
	return changed
}

// mayWorkAlone reports whether the software might load if the container were given just this GPU.
func mayWorkAlone(gpu compat.GPUReport) bool {
	blamesOther := func(finding software.Finding) bool { return finding.Code == software.CodeOtherGPULacksCode }
	return gpu.Verdict != compat.Fails || slices.ContainsFunc(gpu.Findings, blamesOther)
}

// causeOf returns the finding that best explains a verdict: that of a component which has it, if any.
func causeOf(report *compat.Report, verdict compat.Verdict) string {
	var others []software.Finding
	for _, gpu := range report.GPUs {
		if gpu.Verdict != verdict {
			continue
		}
		for _, finding := range gpu.Findings {
			isToBlame := func(c compat.ComponentReport) bool {
				return c.Path == finding.Path && c.Verdict == verdict && !c.Optional
			}
			if finding.Code != software.CodeOtherGPULacksCode && slices.ContainsFunc(gpu.Components, isToBlame) {
				return describeFinding(finding)
			}
			others = append(others, finding)
		}
	}
	others = append(others, report.Findings...)
	if len(others) == 0 {
		return "the verdict is " + string(verdict)
	}
	return describeFinding(others[0])
}

func describeFinding(finding software.Finding) string {
	text := strings.TrimSuffix(finding.Message, ".")
	if finding.Path != "" {
		text = finding.Path + ": " + text
	}
	return plainText(withoutImageName(text), maxPartBytes) + " (" + finding.Code + ")"
}

// cureOf returns the easiest advice that a pod can follow. A mask is none, since the device plugin
// chooses the GPUs.
func cureOf(report *compat.Report) string {
	var first string
	for _, advice := range report.Advice {
		setsMask := func(name string) bool { return advice.Env[name] != nil }
		if slices.ContainsFunc(masks, setsMask) {
			continue
		}
		text := advice.Summary
		if len(advice.Env) > 0 {
			text += " (" + strings.Join(advice.Commands(), "; ") + ")"
		}
		text = plainText(withoutImageName(text), maxPartBytes)
		if advice.Easiest {
			return text
		}
		first = cmp.Or(first, text)
	}
	return first
}
