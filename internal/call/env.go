package call

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/software"
)

// LinkerVariables decide which libraries ld.so loads.
var LinkerVariables = []string{"LD_LIBRARY_PATH", "LD_PRELOAD"}

// parseEnv reads the variables of a workload. Each list holds one NAME=VALUE or several.
func parseEnv(lists []string) (map[string]string, error) {
	env := map[string]string{}
	for _, list := range lists {
		for _, setting := range splitSettings(list) {
			name, value, err := parseSetting(setting)
			if err != nil {
				return nil, err
			}
			if earlier, given := env[name]; given && earlier != value {
				return nil, Wrong("%s %s is given twice, with different values", phrase.Variable, name)
			}
			env[name] = value
		}
	}
	return env, nil
}

// addVariables sets variables that a program gave. They are taken as they are, with no search for slips.
func addVariables(env map[string]string, variables []string) error {
	for _, variable := range variables {
		name, value, found := strings.Cut(variable, "=")
		if !found || name == "" {
			return Wrong("%s %q is not NAME=VALUE", phrase.Variable, variable)
		}
		env[name] = value
	}
	return nil
}

// separators are what people put between variables.
const separators = ",; \t\r\n"

// splitSettings splits a list where separators are followed by a name in capitals and "=". Other
// separators belong to a value, as in ROCR_VISIBLE_DEVICES=0,1 or FLAGS=--a=1 --b=2. So does one
// that has a backslash before it.
func splitSettings(list string) []string {
	var settings []string
	var setting strings.Builder
	for {
		at := strings.IndexAny(list, separators)
		if at < 0 {
			return append(settings, setting.String()+list)
		}
		before := list[:at]
		after := strings.TrimLeft(list[at:], separators)
		between := list[at : len(list)-len(after)]
		switch {
		case strings.HasSuffix(before, `\`):
			setting.WriteString(strings.TrimSuffix(before, `\`) + between)
		case startsWithSetting(after):
			settings = append(settings, setting.String()+before)
			setting.Reset()
		default:
			setting.WriteString(before + between)
		}
		list = after
	}
}

const (
	capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	digits   = "0123456789"
)

// startsWithSetting reports whether text starts with a name in capitals and "=".
func startsWithSetting(text string) bool {
	afterName := strings.TrimLeft(text, capitals+digits)
	return strings.HasPrefix(afterName, "=") && strings.ContainsAny(text[:1], capitals)
}

func parseSetting(setting string) (name, value string, err error) {
	name, value, found := strings.Cut(setting, "=")
	if !found || name == "" || strings.ContainsAny(name, separators+`"'`) {
		return "", "", Wrong("%s %q is not NAME=VALUE", phrase.Variable, setting)
	}
	if err := checkSpelling(name); err != nil {
		return "", "", err
	}
	if hidden := hiddenVariable(name, value); hidden != "" {
		return "", "", Wrong("%s %s: its value seems to set %s too; %s, or write them in capitals as A=1,B=2",
			phrase.Variable, name, hidden, phrase.OneVariableEach)
	}
	return name, value, nil
}

// isRead reports whether a variable bears on a verdict.
func isRead(name string) bool {
	return software.IsGPUVariable(name) || slices.Contains(LinkerVariables, name)
}

// mostTypos is how many wrong letters a name may have and still be taken for a slip of the hand.
const mostTypos = 2

// checkSpelling refuses a name that is nearly one that is read. The judge would ignore it, and so
// answer another question than the one that was meant.
func checkSpelling(name string) error {
	if isRead(name) {
		return nil
	}
	upper := strings.ToUpper(name)
	if isRead(upper) {
		return Wrong("%s %s: the runtime reads only %s, in capitals", phrase.Variable, name, upper)
	}
	for _, known := range slices.Concat(software.VariableNames(), LinkerVariables) {
		if levenshtein.ComputeDistance(upper, known) <= mostTypos {
			return Wrong("%s %s: the runtime does not read that; did you mean %s?", phrase.Variable, name, known)
		}
	}
	return nil
}

// hiddenVariable returns the name of a variable that was joined to a value in a way that
// splitSettings does not know, as in A=1:HSA_XNACK=1, or "". That matters if the hidden one is
// read, or if it spoils one of the runtime's switches and masks, whose values never hold "=".
func hiddenVariable(name, value string) string {
	isSwitch := software.IsGPUVariable(name) && !software.IsPathVariable(name)
	parts := strings.Split(value, "=")
	for _, beforeEquals := range parts[:len(parts)-1] {
		rest, word := cutLastWord(beforeEquals)
		isFolderName := strings.HasSuffix(rest, "/")
		if isSwitch || (isRead(strings.ToUpper(word)) && !isFolderName) {
			return cmp.Or(word, "another variable")
		}
	}
	return ""
}

// cutLastWord cuts off the letters, digits and underscores that text ends with, spaces aside.
func cutLastWord(text string) (rest, word string) {
	text = strings.TrimSpace(text)
	rest = strings.TrimRight(text, capitals+strings.ToLower(capitals)+digits)
	return rest, text[len(rest):]
}
