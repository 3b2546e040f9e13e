rule_files: [alerts.yaml]
tests:
  - name: a stack breaks or is removed; one that never loaded, turns at-risk or lost its agent is quiet
    interval: 1m
    input_series:
      - {series: 'gpu_agent_stack_verdict{instance="broken",stack="system",processor="gfx906",verdict="loads"}', values: 1x10 0x30}
      - {series: 'gpu_agent_stack_verdict{instance="broken",stack="system",processor="gfx906",verdict="fails"}', values: 0x10 1x30}
      - {series: 'gpu_agent_stack_verdict{instance="removed",stack="system",processor="gfx906",verdict="loads"}', values: 1x10 stale}
      - {series: 'gpu_agent_stack_verdict{instance="never",stack="system",processor="gfx906",verdict="loads"}', values: 0x40}
      - {series: 'gpu_agent_stack_verdict{instance="risky",stack="system",processor="gfx906",verdict="loads"}', values: 1x10 0x30}
      - {series: 'gpu_agent_stack_verdict{instance="risky",stack="system",processor="gfx906",verdict="at-risk"}', values: 0x10 1x30}
      - {series: 'gpu_agent_stack_verdict{instance="down",stack="system",processor="gfx906",verdict="loads"}', values: 1x10 stale}
      - {series: 'gpu_agent_build_info{instance="broken"}', values: 1x40}
      - {series: 'gpu_agent_build_info{instance="removed"}', values: 1x40}
      - {series: 'gpu_agent_build_info{instance="never"}', values: 1x40}
      - {series: 'gpu_agent_build_info{instance="risky"}', values: 1x40}
      - {series: 'gpu_agent_build_info{instance="down"}', values: 1x10 stale}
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
          - exp_labels: {instance: removed, stack: system, processor: gfx906, severity: critical}
            exp_annotations:
              summary: system no longer loads on the gfx906 of removed
              description: The agent's status page, or "gpu-agent check" on the node, names the file and the cure.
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
  - name: hardware
    interval: 1m
    input_series:
      - {series: 'gpu_agent_build_info{instance="n"}', values: 1x40}
      - {series: 'gpu_agent_gpu_healthy{instance="n",pci="a",reason="ok"}', values: 1x5 stale}
      - {series: 'gpu_agent_gpu_healthy{instance="n",pci="a",reason="no-kfd"}', values: _x6 0x34}
      - {series: 'gpu_agent_gpu_healthy{instance="n",pci="b",reason="ok"}', values: 1x5 stale}
      - {series: 'gpu_agent_gpu_temperature_celsius{instance="n",pci="a",sensor="junction"}', values: 60x5 98x35}
      - {series: 'gpu_agent_gpu_temperature_limit_celsius{instance="n",pci="a",sensor="junction",limit="critical"}', values: 100x40}
      - {series: 'gpu_agent_gpu_temperature_limit_celsius{instance="n",pci="a",sensor="junction",limit="emergency"}', values: 110x40}
      - {series: 'gpu_agent_task_failing{instance="n",task="inventory"}', values: 0x5 1x35}
      - {series: 'gpu_agent_task_failing{instance="n",task="discover"}', values: 0x5 1x3 0x30}
    alert_rule_test:
      - eval_time: 4m
        alertname: GPUUnhealthy
        exp_alerts: []
      - eval_time: 4m
        alertname: GPUGone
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
              description: Drain the node and read its kernel log.
      - eval_time: 30m
        alertname: GPUGone
        exp_alerts:
          - exp_labels: {instance: n, pci: b, severity: critical}
            exp_annotations:
              summary: GPU b has left the PCI bus of n
              description: Drain the node and read its kernel log.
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
