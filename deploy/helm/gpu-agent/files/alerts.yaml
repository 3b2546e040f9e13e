# These take "instance" to name the node, and the scrape job to be "gpu-agent".
groups:
  - name: gpu-agent
    rules:
      - alert: GPUStackNoLongerLoads
        # A stack that was retired has no verdict, and is quiet. This ends a day after the last success.
        expr: |
          max by (instance, stack, processor) (gpu_agent_stack_verdict{verdict="fails"}) == 1
          and max by (instance, stack, processor) (max_over_time(gpu_agent_stack_verdict{verdict=~"loads|at-risk"}[1d])) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stack }} no longer loads on the {{ $labels.processor }} of {{ $labels.instance }}"
          description: The agent's status page, or "gpu-agent check" on the node, names the file and the cure.
      - alert: GPUStackVerdictUnknown
        expr: |
          max by (instance, stack, processor) (gpu_agent_stack_verdict{verdict="unknown"}) == 1
          and max by (instance, stack, processor) (max_over_time(gpu_agent_stack_verdict{verdict=~"loads|at-risk"}[1d])) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "It is no longer known whether {{ $labels.stack }} loads on the {{ $labels.processor }} of {{ $labels.instance }}"
          description: The agent's status page says what cannot be read.
      - alert: GPUAgentDown
        # An agent that writes labels raises the next alert instead.
        expr: |
          max by (instance) (up{job="gpu-agent"}) == 0
          unless on (instance) max_over_time(gpu_agent_task_failing{task="node-labels"}[1d])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "gpu-agent on {{ $labels.instance }} does not answer, so nothing watches its GPUs"
          description: Read the agent's log, and start it again.
      - alert: GPUAgentGoneLabelsRemain
        # The first part needs kube-state-metrics to export the label; the second needs nothing.
        expr: |
          (
            max by (instance) (label_replace(kube_node_labels{label_gpu_agent_state!=""}, "instance", "$1", "node", "(.*)"))
            or max by (instance) (max_over_time(gpu_agent_task_failing{task="node-labels"}[1d]) >= 0 and on (instance) up{job="gpu-agent"} == 0) * 0 + 1
          )
          unless on (instance) gpu_agent_build_info
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has gpu-agent labels, and no agent to keep them true"
          description: Start the agent, or run "gpu-agent labels --remove --node-name NODE".
      - alert: GPUUnhealthy
        expr: gpu_agent_gpu_healthy{reason!="missing"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.pci }} of {{ $labels.instance }}: {{ $labels.reason }}"
          description: '"gpu-agent health" on the node says what to do.'
      - alert: GPUGone
        # The agent reports a lost card until it is back or acknowledged. One that only --expect-gpus
        # tells of has no address.
        expr: max by (instance, pci) (gpu_agent_gpu_healthy{reason="missing"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ with $labels.pci }}GPU {{ . }}{{ else }}A GPU{{ end }} has left the PCI bus of {{ $labels.instance }}"
          description: Power-cycle the node. If the card was taken out on purpose, run "gpu-agent health --acknowledge".
      - alert: GPUHealthUnknown
        # The value is NaN, which no comparison matches.
        expr: count by (instance) (gpu_agent_gpu_healthy{reason="unknown"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The health of {{ $value }} of the GPUs of {{ $labels.instance }} is not known"
          description: '"gpu-agent health" on the node, or the log of the agent, says what cannot be read.'
      - alert: GPUNearThermalLimit
        expr: gpu_agent_gpu_temperature_celsius > ignoring (limit) gpu_agent_gpu_temperature_limit_celsius{limit="critical"} - 3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.sensor }} sensor of GPU {{ $labels.pci }} on {{ $labels.instance }} is near its limit"
          description: Check the cooling.
      - alert: GPUAgentTaskFailing
        expr: gpu_agent_task_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The task {{ $labels.task }} of gpu-agent on {{ $labels.instance }} keeps failing"
          description: The agent's log has the error.
  # These take the scrape job to be "gpu-placer". They are quiet in a cluster that has never run it.
  - name: gpu-placer
    rules:
      - alert: GPUPodGatedTooLong
        # The placer lets a pod go at its deadline. Raise this limit if you raise that above two minutes.
        expr: max(gpu_placer_oldest_gated_pod_seconds) > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A pod has waited for gpu-placer for {{ $value | humanizeDuration }}
          description: The pod's Events and the placer's log say why. "gpu-placer --release-all" lets every pod go.
      - alert: GPUPlacerAbsent
        # After the placer has been removed on purpose, this ends in a day.
        expr: |
          group(max_over_time(up{job="gpu-placer"}[1d]))
          unless group(gpu_placer_leader == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No gpu-placer leads, so new GPU pods stay gated
          description: Start the placer, or upgrade the chart with placer.enabled=false to let the pods go.
