package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCmd) Help() string {
	return `Examples:

  source <(gpu-agent completion bash)
  gpu-agent completion fish | source`
}

// Run lists the commands and flags of the parser. Everything else completes as a file name.
func (cmd *completionCmd) Run(c *console, line *kong.Context) error {
	var names []string
	var cases, fish strings.Builder
	for _, command := range line.Model.Children {
		names = append(names, command.Name)
		fmt.Fprintf(&fish, "complete -c gpu-agent -n __fish_use_subcommand -f -a %s\n", command.Name)
		fmt.Fprintf(&cases, "\t%s) flags='--help", command.Name)
		for _, flag := range command.Flags {
			cases.WriteString(" --" + flag.Name)
			fmt.Fprintf(&fish, "complete -c gpu-agent -n '__fish_seen_subcommand_from %s' -l %s\n", command.Name, flag.Name)
		}
		cases.WriteString("' ;;\n")
	}
	_, err := fmt.Fprintf(c.out, map[string]string{
		"bash": "_gpu_agent() {\n\tlocal word=${COMP_WORDS[COMP_CWORD]} flags\n\tcase ${COMP_WORDS[1]} in\n%[2]s\tesac\n" +
			"\tif ((COMP_CWORD == 1)); then\n\t\tmapfile -t COMPREPLY < <(compgen -W '%[1]s' -- \"$word\")\n" +
			"\telif [[ $word == -* ]]; then\n\t\tmapfile -t COMPREPLY < <(compgen -W \"$flags\" -- \"$word\")\n\tfi\n}\n" +
			"complete -o default -F _gpu_agent gpu-agent\n",
		"zsh": "#compdef gpu-agent\nlocal flags\ncase $words[2] in\n%[2]sesac\n" +
			"if ((CURRENT == 2)); then\n\tcompadd %[1]s\nelif [[ $PREFIX == -* ]]; then\n\tcompadd -- ${=flags}\nelse\n\t_files\nfi\n",
		"fish": "%[3]s",
	}[cmd.Shell], strings.Join(names, " "), &cases, &fish)
	return err
}
