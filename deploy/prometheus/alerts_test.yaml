rule_files: [alerts.yaml]
tests:
  - name: a stack breaks or is in doubt; one that is retired, never loaded, turns at-risk or lost its agent is quiet
    interval: 1m
    input_series:
      - {series: 'gpu_agent_stack_verdict{instance="broken",stack="system",processor="gfx906",verdict="loads"}', values: 1x10 0x30}
      - {series: 'gpu_agent_stack_verdict{instance="broken",stack="system",processor="gfx906",verdict="fails"}', values: 0x10 1x30}
      - {series: 'gpu_agent_stack_verdict{instance="removed",stack="system",processor="gfx906",verdict="loads"}', values: 1x10 stale}
      - {series: 'gpu_agent_stack_verdict{instance="never",stack="system",processor="gfx906",verdict="loads"}', values: 0x40}
      - {series: 'gpu_agent_stack_verdict{instance="never",stack="system",processor="gfx906",verdict="fails"}', values: 1x40}
      - {series: 'gpu_agent_stack_verdict{instance="doubtful",stack="system",processor="gfx906",verdict="loads"}', values: 1x10 0x40}
      - {series: 'gpu_agent_stack_verdict{instance="doubtful",stack="system",processor="gfx906",verdict="unknown"}', values: 0x10 1x40}
      - {series: 'gpu_agent_stack_verdict{instance="risky",stack="system",processor="gfx906",verdict="loads"}', values: 1x10 0x30}
      - {series: 'gpu_agent_stack_verdict{instance="risky",stack="system",processor="gfx906",verdict="at-risk"}', values: 0x10 1x30}
      - {series: 'gpu_agent_stack_verdict{instance="down",stack="system",processor="gfx906",verdict="loads"}', values: 1x10 stale}
      - {series: 'gpu_agent_build_info{instance="removed"}', values: 1x40}
    alert_rule_test:
      - eval_time: 9m
        alertname: GPUStackNoLongerLoads
        exp_alerts: []
      - eval_time: 20m
        alertname: GPUStackNoLongerLoads
        exp_alerts:
          - exp_labels: {instance: broken, stack: system, processor: gfx906, severity: critical}
            exp_annotations:
              summary: system no longer loads on the gfx906 of broken
              description: The agent's status page, or "gpu-agent check" on the node, names the file and the cure.
      - {eval_time: 20m, alertname: GPUStackVerdictUnknown, exp_alerts: []}
      - eval_time: 42m
        alertname: GPUStackVerdictUnknown
        exp_alerts:
          - exp_labels: {instance: doubtful, stack: system, processor: gfx906, severity: warning}
            exp_annotations:
              summary: It is no longer known whether system loads on the gfx906 of doubtful
              description: The agent's status page says what cannot be read.
  - name: the agent is gone; a restart, or a node that it never labelled, is quiet
    interval: 1m
    input_series:
      - {series: 'kube_node_labels{node="evicted",label_gpu_agent_state="ready"}', values: 1x60}
      - {series: 'gpu_agent_build_info{instance="evicted"}', values: 1x10 stale}
      - {series: 'kube_node_labels{node="restarted",label_gpu_agent_state="ready"}', values: 1x60}
      - {series: 'gpu_agent_build_info{instance="restarted"}', values: 1x10 stale _x3 1x45}
      - {series: 'kube_node_labels{node="cpu"}', values: 1x60}
      - {series: 'gpu_agent_task_failing{instance="crashed",task="node-labels"}', values: 0x10 stale}
      - {series: 'up{instance="crashed",job="gpu-agent"}', values: 1x10 0x50}
      - {series: 'gpu_agent_build_info{instance="crashed"}', values: 1x10 stale}
      - {series: 'up{instance="metrics-only",job="gpu-agent"}', values: 1x10 0x50}
    alert_rule_test:
      - eval_time: 14m
        alertname: GPUAgentGoneLabelsRemain
        exp_alerts: []
      - eval_time: 30m
        alertname: GPUAgentGoneLabelsRemain
        exp_alerts:
          - exp_labels: {instance: evicted, severity: warning}
            exp_annotations:
              summary: evicted has gpu-agent labels, and no agent to keep them true
              description: Start the agent, or run "gpu-agent labels --remove --node-name NODE".
          - exp_labels: {instance: crashed, severity: warning}
            exp_annotations:
              summary: crashed has gpu-agent labels, and no agent to keep them true
              description: Start the agent, or run "gpu-agent labels --remove --node-name NODE".
      - eval_time: 30m
        alertname: GPUAgentDown
        exp_alerts:
          - exp_labels: {instance: metrics-only, severity: warning}
            exp_annotations:
              summary: gpu-agent on metrics-only does not answer, so nothing watches its GPUs
              description: Read the agent's log, and start it again.
  - name: a lost card still alerts after two days, and is quiet once acknowledged
    interval: 4m
    input_series:
      - {series: 'gpu_agent_gpu_healthy{instance="n",pci="b",reason="ok"}', values: 1x5 stale}
      - {series: 'gpu_agent_gpu_healthy{instance="n",pci="b",reason="missing"}', values: _x6 0x720 stale}
      - {series: 'gpu_agent_gpu_healthy{instance="short",reason="missing"}', values: _x6 0x720 stale}
    alert_rule_test:
      - {eval_time: 48h, alertname: GPUUnhealthy, exp_alerts: []}
      - eval_time: 48h
        alertname: GPUGone
        exp_alerts:
          - exp_labels: {instance: n, pci: b, severity: critical}
            exp_annotations:
              summary: GPU b has left the PCI bus of n
              description: &gone Power-cycle the node. If the card was taken out on purpose, run "gpu-agent health --acknowledge".
          - exp_labels: {instance: short, severity: critical}
            exp_annotations: {summary: A GPU has left the PCI bus of short, description: *gone}
      - {eval_time: 49h, alertname: GPUGone, exp_alerts: []}
  - name: hardware
    interval: 1m
    input_series:
      - {series: 'gpu_agent_build_info{instance="n"}', values: 1x40}
      - {series: 'gpu_agent_gpu_healthy{instance="n",pci="a",reason="ok"}', values: 1x5 stale}
      - {series: 'gpu_agent_gpu_healthy{instance="n",pci="a",reason="no-kfd"}', values: _x6 0x34}
      - {series: 'gpu_agent_gpu_healthy{instance="n",pci="b",reason="unknown"}', values: _x6 NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
      - {series: 'gpu_agent_gpu_temperature_celsius{instance="n",pci="a",sensor="junction"}', values: 60x5 98x35}
      - {series: 'gpu_agent_gpu_temperature_limit_celsius{instance="n",pci="a",sensor="junction",limit="critical"}', values: 100x40}
      - {series: 'gpu_agent_gpu_temperature_limit_celsius{instance="n",pci="a",sensor="junction",limit="emergency"}', values: 110x40}
      - {series: 'gpu_agent_task_failing{instance="n",task="inventory"}', values: 0x5 1x35}
      - {series: 'gpu_agent_task_failing{instance="n",task="discover"}', values: 0x5 1x3 0x30}
    alert_rule_test:
      - eval_time: 4m
        alertname: GPUUnhealthy
        exp_alerts: []
      - eval_time: 15m
        alertname: GPUHealthUnknown
        exp_alerts: []
      - eval_time: 4m
        alertname: GPUNearThermalLimit
        exp_alerts: []
      - eval_time: 4m
        alertname: GPUAgentTaskFailing
        exp_alerts: []
      - eval_time: 30m
        alertname: GPUUnhealthy
        exp_alerts:
          - exp_labels: {instance: n, pci: a, reason: no-kfd, severity: critical}
            exp_annotations:
              summary: "GPU a of n: no-kfd"
              description: '"gpu-agent health" on the node says what to do.'
      - eval_time: 30m
        alertname: GPUHealthUnknown
        exp_alerts:
          - exp_labels: {instance: n, severity: warning}
            exp_annotations:
              summary: The health of 1 of the GPUs of n is not known
              description: '"gpu-agent health" on the node, or the log of the agent, says what cannot be read.'
      - eval_time: 30m
        alertname: GPUNearThermalLimit
        exp_alerts:
          - exp_labels: {instance: n, pci: a, sensor: junction, severity: warning}
            exp_annotations:
              summary: The junction sensor of GPU a on n is near its limit
              description: Check the cooling.
      - eval_time: 30m
        alertname: GPUAgentTaskFailing
        exp_alerts:
          - exp_labels: {instance: n, task: inventory, severity: warning}
            exp_annotations:
              summary: The task inventory of gpu-agent on n keeps failing
              description: The agent's log has the error.
  - name: a pod stays gated; one that waits until its deadline is quiet
    interval: 1m
    input_series:
      - {series: 'gpu_placer_oldest_gated_pod_seconds{instance="a"}', values: 120x9 0+60x10 0x5}
      - {series: 'gpu_placer_oldest_gated_pod_seconds{instance="b"}', values: 120x9 0+60x10 0x5}
    alert_rule_test:
      - {eval_time: 9m, alertname: GPUPodGatedTooLong, exp_alerts: []}
      - eval_time: 20m
        alertname: GPUPodGatedTooLong
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A pod has waited for gpu-placer for 10m 0s
              description: The pod's Events and the placer's log say why. "gpu-placer --release-all" lets every pod go.
      - {eval_time: 22m, alertname: GPUPodGatedTooLong, exp_alerts: []}
  - name: the placer's pods are gone; a change of leader is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="gpu-placer",instance="a"}', values: 1x5 stale}
      - {series: 'gpu_placer_leader{instance="a"}', values: 1x5 stale}
      - {series: 'up{job="gpu-placer",instance="b"}', values: 1x15 stale}
      - {series: 'gpu_placer_leader{instance="b"}', values: 0x6 1x8 stale}
    alert_rule_test:
      - {eval_time: 6m, alertname: GPUPlacerAbsent, exp_alerts: []}
      - {eval_time: 15m, alertname: GPUPlacerAbsent, exp_alerts: []}
      - eval_time: 20m
        alertname: GPUPlacerAbsent
        exp_alerts: &absent
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No gpu-placer leads, so new GPU pods stay gated
              description: Start the placer, or upgrade the chart with placer.enabled=false to let the pods go.
  - name: the placer runs and never leads
    interval: 1m
    input_series:
      - {series: 'up{job="gpu-placer",instance="a"}', values: 1x10}
      - {series: 'gpu_placer_leader{instance="a"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: GPUPlacerAbsent, exp_alerts: *absent}
  - name: a cluster without the placer is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="gpu-agent",instance="n"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: GPUPlacerAbsent, exp_alerts: []}
