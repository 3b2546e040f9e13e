version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gochecknoinits
    - gocritic
    - misspell
    - nilerr
    - nilnil
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      # Closing what was only read, and writing to a buffer whose Flush is checked.
      exclude-functions:
        - (io.Closer).Close
        - (*os.File).Close
        - (*os.Root).Close
        - (*debug/elf.File).Close
        - (net.Listener).Close
        - golang.org/x/sys/unix.Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print(f|ln)?|print(ln)?)$
    depguard:
      # A package imports only what lies to its left in docs/architecture.md.
      rules:
        leaves:
          files: ["**/internal/**", "**/isa/**", "!$test", "!**/internal/specimen/**"]
          list-mode: lax
          allow: [github.com/gpu-agent/gpu-agent/internal]
          deny: &ours
            - pkg: github.com/gpu-agent/gpu-agent
              desc: it does not lie to the left of this package
        readers:
          files: ["**/kfd/**", "**/codeobj/**", "!$test"]
          list-mode: lax
          allow: [github.com/gpu-agent/gpu-agent/internal, github.com/gpu-agent/gpu-agent/isa]
          deny: *ours
        hardware:
          files: ["**/topology/**", "**/telemetry/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpu-agent/gpu-agent/internal
            - github.com/gpu-agent/gpu-agent/isa
            - github.com/gpu-agent/gpu-agent/kfd
            - github.com/gpu-agent/gpu-agent/topology
          deny: *ours
        inventory:
          files: ["**/inventory/**", "!$test"]
          list-mode: lax
          allow: [github.com/gpu-agent/gpu-agent/internal, github.com/gpu-agent/gpu-agent/isa, github.com/gpu-agent/gpu-agent/codeobj]
          deny: *ours
        judge:
          files: ["**/compat/**", "**/isa/**", "!$test"]
          list-mode: strict # and so no I/O
          allow:
            - cmp
            - encoding/json
            - fmt
            - iter
            - maps
            - slices
            - strconv
            - strings
            - sync
            - github.com/gpu-agent/gpu-agent/isa
            - github.com/gpu-agent/gpu-agent/codeobj
            - github.com/gpu-agent/gpu-agent/inventory
            - github.com/gpu-agent/gpu-agent/topology
        exporter:
          files: ["**/exporter/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/gpu-agent/gpu-agent/agent, desc: it lies to the right}
            - {pkg: github.com/gpu-agent/gpu-agent/fleet, desc: it lies to the right}
            - {pkg: github.com/gpu-agent/gpu-agent/cmd, desc: it lies to the right}
  exclusions:
    rules:
      - {path: (_test\.go|^bench/), linters: [forbidigo]} # examples and the benchmark table print
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
