// Package flaghint words a message for someone at a command line, by naming the flag that it speaks of.
package flaghint

import (
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
)

// rewording gives a command's wording of a constant of package phrase.
type rewording struct{ phrase, wording string }

// subjects start the message about a wrong call. They are so short that a file may be named like one.
var subjects = []rewording{
	{phrase.Runtime, "--runtime"},
	{phrase.Root, "--root"},
	{phrase.Platform, "--platform"},
	{phrase.Variable, "--env"},
	{phrase.Required, "--require"},
	{phrase.Optional, "--optional"},
	{phrase.Host, "--host"},
	{phrase.GPUs, "--gpu"},
	{phrase.CAFile, "--ca-file"},
	{phrase.PlainHTTP, "--plain-http"},
	{phrase.Mirror, "--registry-mirror"},
}

// hints may stand anywhere in a message.
var hints = []rewording{
	{phrase.RuntimeWasNamed, "given by --runtime"},
	{phrase.NameRuntime, "name one with --runtime"},
	{phrase.OrNameRelease, "or name a release with --runtime"},
	{phrase.DeepVerifies, "--deep expands and verifies it"},
	{phrase.WhichDeepVerifies, "which --deep verifies"},
	{phrase.DeepCounts, "--deep counts them"},
	{phrase.DeepSearches, "--deep searches their data for it"},
	{phrase.NoCacheReads, "--no-cache reads the image itself"},
	{phrase.SayWhereLibraryIs, "say where it is with --root or --env LD_LIBRARY_PATH=DIR"},
	{phrase.SayWhereLibrariesAre, "say where they are with --root or --env LD_LIBRARY_PATH=DIR"},
	{phrase.AndRoot, "and --root if it is on another system"},
	{phrase.SystemAsRoot, "give a system's folder as --root"},
	{phrase.ThatAsRoot, "give that with --root"},
	{phrase.ArchiveAsPath, "give an archive or image as an ARTIFACT"},
	{phrase.NameOwnData, "name its own with --env"},
	{phrase.GiveVariables, "any GPU variables with --env NAME=VALUE"},
	{phrase.OneVariableEach, "give each variable an --env of its own"},
	{phrase.RequiredAndOptional, "is given to both --require and --optional"},
	{phrase.ProcessAlone, "--pid judges what the process has loaded, in its own root: leave out ARTIFACT and --root"},
	{phrase.JudgeMachine, "to judge the machine instead, add --host /"},
	{phrase.ImagineYours, "name yours with --gpu, as in --gpu gfx1100"},
	{phrase.JudgeAnother, "to judge for another, give --gpu or --host"},
	{phrase.NameYours, "name yours with --gpu"},
	{phrase.OneMachineEach, "repeat --gpu for several machines"},
	{phrase.WhereTargetIs, "which 'gpu-agent list' shows on its machine"},
	{phrase.TakeSnapshot, "or make one with 'gpu-agent snapshot > FILE'"},
	{phrase.ChoosePlatform, "choose with --platform"},
	{phrase.NameAuthority, "name a private authority with --ca-file"},
	{phrase.AllowPlainHTTP, "give --plain-http"},
	{phrase.NameUnused, "name those that it does not use with --optional"},
	{phrase.ListRegistry, "allow it with --registry"},
}

// Add returns the message of an error, with the command's wording in place of each phrase.
func Add(message string) string {
	for _, row := range subjects {
		for _, next := range []string{" ", ":"} {
			message = replaceAtStartOfClause(message, row.phrase+next, row.wording+next)
		}
	}
	return AddToReport(message)
}

// AddToReport is Add for a text about files and components, which tells of no wrong call.
func AddToReport(text string) string {
	for _, row := range hints {
		text = strings.ReplaceAll(text, row.phrase, row.wording)
	}
	return text
}

// replaceAtStartOfClause replaces words where they start an error, or one that was wrapped or joined.
func replaceAtStartOfClause(message, words, replacement string) string {
	if rest, found := strings.CutPrefix(message, words); found {
		message = replacement + rest
	}
	for _, separator := range []string{": ", "\n"} {
		message = strings.ReplaceAll(message, separator+words, separator+replacement)
	}
	return message
}
