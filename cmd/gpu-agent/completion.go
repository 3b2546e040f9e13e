package main

import (
	"io"

	"github.com/spf13/cobra"
)

// withoutBashCompletion follows cobra's script for bash. That script has the words of the line
// split, and folders listed, by the package bash-completion, which servers and containers often lack.
// The line is split here at blanks only, since bash's own COMP_WORDS are also split at ":" and "=".
const withoutBashCompletion = `
_gpu_agent() {
    if declare -F _get_comp_words_by_ref >/dev/null; then
        __start_gpu-agent "$@"
        return
    fi
    local line=${COMP_LINE:0:COMP_POINT} only_folders=16 words cur out directive
    read -ra words <<<"$line"
    if [[ $line == *[[:blank:]] ]]; then
        words+=("")
    fi
    cur=${words[${#words[@]}-1]}
    COMPREPLY=()
    __gpu-agent_get_completion_results
    if ((directive & only_folders)); then
        compopt +o default -o dirnames 2>/dev/null
        return
    fi
    __gpu-agent_process_completion_results
}
complete -o default -F _gpu_agent gpu-agent
`

func newCompletionCommand() *cobra.Command {
	shells := []string{"bash", "zsh", "fish"}
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a completion script for bash, zsh or fish.",
		Example: `  source <(gpu-agent completion bash)
  gpu-agent completion fish | source`,
		Args:      exactly("SHELL"),
		ValidArgs: shells,
		RunE: func(command *cobra.Command, args []string) error {
			shell, err := choiceOf(shells...)(args[0])
			if err != nil {
				return wrongUsage(command, "%v", err)
			}
			return writeCompletion(command.OutOrStdout(), command.Root(), shell)
		},
	}
}

func writeCompletion(out io.Writer, root *cobra.Command, shell string) error {
	const withDescriptions = true
	switch shell {
	case "zsh":
		return root.GenZshCompletion(out)
	case "fish":
		return root.GenFishCompletion(out, withDescriptions)
	}
	if err := root.GenBashCompletionV2(out, withDescriptions); err != nil {
		return err
	}
	_, err := io.WriteString(out, withoutBashCompletion)
	return err
}
