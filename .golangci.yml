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
    - lll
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
    lll:
      line-length: 120
      tab-width: 4
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print(f|ln)?|print(ln)?)$
    depguard:
      # A package imports only what lies to its left in docs/architecture.md.
      rules:
        hardware:
          files: ["**/kfd/*.go", "**/topology/*.go", "**/internal/telemetry/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpu-agent/gpu-agent/internal/health$
            - github.com/gpu-agent/gpu-agent/internal/limits
            - github.com/gpu-agent/gpu-agent/internal/sysfs
            - github.com/gpu-agent/gpu-agent/isa
            - github.com/gpu-agent/gpu-agent/internal/phrase
            - github.com/gpu-agent/gpu-agent/kfd
            - github.com/gpu-agent/gpu-agent/topology
          deny: &ours
            - pkg: github.com/gpu-agent/gpu-agent
              desc: it does not lie to the left of this package
        readers:
          files: ["**/codeobj/parse/*.go", "**/internal/facts/*.go", "**/internal/source/*.go", "**/internal/stored/*.go", "**/internal/overlay/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpu-agent/gpu-agent/codeobj
            - github.com/gpu-agent/gpu-agent/internal/address
            - github.com/gpu-agent/gpu-agent/internal/ar
            - github.com/gpu-agent/gpu-agent/internal/rpm
            - github.com/gpu-agent/gpu-agent/internal/xzblocks
            - github.com/gpu-agent/gpu-agent/internal/facts
            - github.com/gpu-agent/gpu-agent/internal/fetch
            - github.com/gpu-agent/gpu-agent/internal/limits
            - github.com/gpu-agent/gpu-agent/internal/shellenv
            - github.com/gpu-agent/gpu-agent/internal/phrase
            - github.com/gpu-agent/gpu-agent/internal/squashfs
            - github.com/gpu-agent/gpu-agent/internal/stored
            - github.com/gpu-agent/gpu-agent/internal/tree
            - github.com/gpu-agent/gpu-agent/isa
          deny: *ours
        ldso:
          files: ["**/internal/ldso/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpu-agent/gpu-agent/codeobj$
            - github.com/gpu-agent/gpu-agent/internal/facts
            - github.com/gpu-agent/gpu-agent/internal/limits
            - github.com/gpu-agent/gpu-agent/internal/overlay
          deny: *ours
        inventory:
          files: ["**/internal/inventory/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpu-agent/gpu-agent/codeobj$
            - github.com/gpu-agent/gpu-agent/internal/facts
            - github.com/gpu-agent/gpu-agent/internal/ldso
            - github.com/gpu-agent/gpu-agent/internal/phrase
            - github.com/gpu-agent/gpu-agent/internal/limits
            - github.com/gpu-agent/gpu-agent/internal/overlay
            - github.com/gpu-agent/gpu-agent/isa
            - github.com/gpu-agent/gpu-agent/software
          deny: *ours
        health:
          files: ["**/internal/health/*.go", "!$test"]
          list-mode: strict # and so no I/O
          allow: [cmp, fmt, maps, slices, strings, time, github.com/gpu-agent/gpu-agent/topology]
        monitor:
          files: ["**/internal/health/monitor/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpu-agent/gpu-agent/internal/health
            - github.com/gpu-agent/gpu-agent/internal/sysfs
            - github.com/gpu-agent/gpu-agent/internal/telemetry
            - github.com/gpu-agent/gpu-agent/topology
          deny: *ours
        labels:
          files: ["**/internal/nodelabel/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpu-agent/gpu-agent/compat
            - github.com/gpu-agent/gpu-agent/internal/health$
            - github.com/gpu-agent/gpu-agent/isa
            - github.com/gpu-agent/gpu-agent/software
            - github.com/gpu-agent/gpu-agent/topology
          deny: *ours
        condition:
          files: ["**/internal/nodecondition/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpu-agent/gpu-agent/internal/health$
            - github.com/gpu-agent/gpu-agent/internal/kube
            - github.com/gpu-agent/gpu-agent/internal/nodelabel
            - github.com/gpu-agent/gpu-agent/topology
          deny: *ours
        judge:
          files: ["**/compat/*.go", "**/software/*.go", "**/codeobj/*.go", "**/isa/*.go", "!$test"]
          list-mode: strict # and so no I/O
          allow:
            - cmp
            - encoding/json
            - errors
            - fmt
            - iter
            - maps
            - path$
            - slices
            - strconv
            - strings
            - sync
            - github.com/gpu-agent/gpu-agent/internal/phrase
            - github.com/gpu-agent/gpu-agent/codeobj$
            - github.com/gpu-agent/gpu-agent/isa
            - github.com/gpu-agent/gpu-agent/software
            - github.com/gpu-agent/gpu-agent/topology
        podimage:
          files: ["**/internal/podimage/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpu-agent/gpu-agent$
            - github.com/gpu-agent/gpu-agent/internal/unpack
            - github.com/gpu-agent/gpu-agent/internal/address
            - github.com/gpu-agent/gpu-agent/internal/call
            - github.com/gpu-agent/gpu-agent/internal/facts
            - github.com/gpu-agent/gpu-agent/internal/fetch
            - github.com/gpu-agent/gpu-agent/internal/inspect
            - github.com/gpu-agent/gpu-agent/internal/source
            - github.com/gpu-agent/gpu-agent/software
          deny: *ours
        leaves:
          files: ["**/internal/logbuffer/*.go", "**/internal/printable/*.go", "!$test"]
          list-mode: lax
          deny: *ours
        placer:
          files: ["**/internal/placer/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpu-agent/gpu-agent/compat
            - github.com/gpu-agent/gpu-agent/internal/fleet
            - github.com/gpu-agent/gpu-agent/internal/nodelabel
            - github.com/gpu-agent/gpu-agent/internal/flaghint
            - github.com/gpu-agent/gpu-agent/internal/inspect
            - github.com/gpu-agent/gpu-agent/internal/podimage
            - github.com/gpu-agent/gpu-agent/internal/printable
            - github.com/gpu-agent/gpu-agent/software
            - github.com/gpu-agent/gpu-agent/topology
          deny: *ours
        sockets:
          files: ["**/internal/deviceid/*.go", "**/internal/podresources/*.go", "**/internal/healthsocket/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gpu-agent/gpu-agent/exporter
            - github.com/gpu-agent/gpu-agent/internal/deviceid
            - github.com/gpu-agent/gpu-agent/internal/health$
            - github.com/gpu-agent/gpu-agent/internal/healthsocket/metricspb
            - github.com/gpu-agent/gpu-agent/internal/limits
            - github.com/gpu-agent/gpu-agent/internal/nodelabel
            - github.com/gpu-agent/gpu-agent/internal/podresources/kubeletpb
            - github.com/gpu-agent/gpu-agent/internal/sysfs
            - github.com/gpu-agent/gpu-agent/topology
          deny: *ours
        agent-stays-small:
          files: ["$all", "!$test", "!**/internal/placer/*.go", "!**/cmd/gpu-placer/*.go"]
          list-mode: lax
          deny:
            - {pkg: github.com/gpu-agent/gpu-agent/internal/placer, desc: only gpu-placer links it}
            - {pkg: k8s.io/client-go/kubernetes, desc: only gpu-placer links typed clients}
            - {pkg: k8s.io/api/, desc: only gpu-placer links the full types}
            - {pkg: k8s.io/client-go/informers, desc: only gpu-placer links typed informers}
            - {pkg: google.golang.org/grpc, desc: connectrpc.com/connect speaks gRPC in less memory}
        exporter:
          files: ["**/exporter/*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/gpu-agent/gpu-agent/cmd, desc: an exporter only publishes}
            - {pkg: github.com/gpu-agent/gpu-agent/internal/agent, desc: an exporter only publishes}
            - {pkg: github.com/gpu-agent/gpu-agent/internal/fleet, desc: an exporter only publishes}
            - {pkg: github.com/gpu-agent/gpu-agent/internal/inspect, desc: an exporter only publishes}
  exclusions:
    rules:
      - {path: (_test\.go|^bench/), linters: [forbidigo]} # examples and the benchmark table print
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
