package main

import (
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// offers is cobra's answer to a shell.
type offers struct {
	Values    []string
	Directive cobra.ShellCompDirective
}

func offersFor(t *testing.T, line string) offers {
	answer := runHere(t, append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(line, " ")...)...)
	values, directive, _ := strings.Cut("\n"+answer.Out, "\n:")
	number := testenv.Must(strconv.Atoi(strings.TrimSpace(directive)))
	got := offers{Directive: cobra.ShellCompDirective(number)}
	got.Values = append(got.Values, strings.Fields(values)...)
	return got
}

func TestValuesAreOffered(t *testing.T) {
	only := func(values ...string) offers {
		return offers{Values: values, Directive: cobra.ShellCompDirectiveNoFileComp}
	}
	inOrder := func(values ...string) offers {
		return offers{Values: values, Directive: cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder}
	}
	folders := offers{Directive: cobra.ShellCompDirectiveFilterDirs}
	files := offers{Directive: cobra.ShellCompDirectiveDefault}
	for line, want := range map[string]offers{
		"check --gpu gfx120":        only("gfx1200", "gfx1201"),
		"list --gpu mi300":          only("mi300a", "mi300x"),
		"run --gpu rx7900xt":        only("rx7900xt", "rx7900xtx"),
		"diff --gpu gfx1100,mi21":   only("gfx1100,mi210"),
		"check --gpu gfx90a:x":      only("gfx90a:xnack+", "gfx90a:xnack-"),
		"check --gpu gfx1100:":      only(),
		"check --gpu gfx11-":        only(),
		"check --runtime 6":         inOrder("6.0", "6.1", "6.2", "6.3", "6.4"),
		"placement --runtime 5.7+":  inOrder("5.7+stepping", "5.7+stepping-r1"),
		"attach --platform ":        only("linux/amd64", "linux/arm64"),
		"placement -o ":             only("yaml", "json", "slurm"),
		"check --pid ":              only(),
		"list ":                     only(),
		"check --root ":             folders,
		"scan --host ":              folders,
		"health --state-dir ":       folders,
		"snapshot --extract ":       folders,
		"check --host ":             files,
		"check --kubeconfig ":       files,
		"check --gpu gfx90a dist/a": files,
	} {
		testenv.Equal(t, line, offersFor(t, line), want)
	}
}

func TestEveryOfferedValueIsAccepted(t *testing.T) {
	library := specimen.Sample("libplain22.so")
	for _, flag := range []string{"--gpu", "--runtime"} {
		values := offersFor(t, "check "+flag+" ").Values
		testenv.Equal(t, flag+" has offers", len(values) > 0, true)
		for _, value := range values {
			if got := try(t, "check", "--gpu", "gfx90a", flag, value, library); got.Log != "" {
				t.Errorf("%s %s: %s", flag, value, got.Log)
			}
		}
	}
}

// The shell here has not loaded the package bash-completion. Bash replaces only what follows the last
// colon or equals sign.
func TestBashCompletes(t *testing.T) {
	const script = `
		source <(gpu-agent completion bash)
		COMP_LINE="gpu-agent $1"
		COMP_POINT=${#COMP_LINE}
		compopt() { options=$*; }
		function=$(complete -p gpu-agent | sed 's/.*-F \([^ ]*\).*/\1/')
		"$function"
		echo "${COMPREPLY[@]}" "$options"`
	for line, want := range map[string]string{
		"che":                      "check",
		"check --ru":               "--runtime",
		"check --runtime 6.4 --de": "--deep",
		"check --gpu mi210 --gp":   "--gpu",
		"labels -o sl":             "slurm",
		"completion z":             "zsh",
		"check --gpu mi21":         "mi210",
		"check --gpu=mi21":         "mi210",
		"check --gpu gfx90a:x":     "xnack+ xnack-",
		"scan --platform ":         "linux/amd64 linux/arm64",
		"explain no-code-for-t":    "no-code-for-target",
		"check --root ":            "+o default -o dirnames",
	} {
		got := testenv.Run(t, "bash", "-c", script, "bash", line)
		testenv.Equal(t, line, strings.TrimSpace(got), want)
	}
}

func TestEachShellGetsItsOwnScript(t *testing.T) {
	for shell, want := range map[string]string{"zsh": "#compdef gpu-agent\n", "fish": "\ncomplete -c gpu-agent "} {
		if script := output(t, "completion", shell); !strings.Contains(script, want) {
			t.Errorf("%s: no %q in:\n%s", shell, want, script)
		}
	}
}
