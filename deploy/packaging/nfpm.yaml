name: gpu-agent
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The gpu-agent maintainers
license: Apache-2.0
description: |
  Says whether software will load on a machine's AMD GPUs
  It finds the GPUs, judges GPU code against them, and exports node labels and
  Prometheus metrics.
umask: 0o022
contents:
  - {src: "${STAGE}/gpu-agent", dst: /usr/bin/gpu-agent, expand: true}
  - {src: deploy/systemd/gpu-agent.service, dst: /usr/lib/systemd/system/gpu-agent.service}
  - {src: deploy/systemd/gpu-agent.sysusers, dst: /usr/lib/sysusers.d/gpu-agent.conf}
  - {src: deploy/systemd/gpu-agent.env, dst: /etc/default/gpu-agent, type: config|noreplace}
  - {src: "${STAGE}/bash", dst: /usr/share/bash-completion/completions/gpu-agent, expand: true}
  - {src: "${STAGE}/fish", dst: /usr/share/fish/vendor_completions.d/gpu-agent.fish, expand: true}
  - {src: "${STAGE}/zsh", dst: /usr/share/zsh/vendor-completions/_gpu-agent, expand: true, packager: deb}
  - {src: "${STAGE}/zsh", dst: /usr/share/zsh/site-functions/_gpu-agent, expand: true, packager: rpm}
  - {src: "docs/*.md", dst: /usr/share/doc/gpu-agent/docs/}
  - {src: README.md, dst: /usr/share/doc/gpu-agent/README.md}
  - {src: LICENSE, dst: /usr/share/doc/gpu-agent/LICENSE}
  - {src: NOTICE, dst: /usr/share/doc/gpu-agent/NOTICE}
overrides:
  rpm:
    depends: [/bin/sh] # for the scripts
scripts:
  postinstall: deploy/packaging/postinstall
  preremove: deploy/packaging/preremove
