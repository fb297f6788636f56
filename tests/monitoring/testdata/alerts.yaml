# In each test only device 0 or kind k fires, and not at once.
rule_files: [../../../packaging/kubernetes/chart/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'davit_device_state{instance="a", kind="k", device="0", state="lost"}', values: 1x90}
      - {series: 'davit_device_state{instance="a", kind="k", device="1", state="lost"}', values: 1x90}
      - {series: 'davit_device_cordoned{instance="a", kind="k", device="1"}', values: 1x90}
      - {series: 'davit_device_state{instance="a", kind="k", device="2", state="withheld"}', values: 1x90}
    alert_rule_test:
      - {alertname: AcceleratorLost, eval_time: 1m}
      - alertname: AcceleratorLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, kind: k, severity: critical, device: "0", state: lost}
            exp_annotations: {summary: "k=0 on a is lost", description: "Run davit doctor there."}
  - interval: 1m
    input_series:
      - {series: 'davit_device_state{instance="a", kind="k", device="0", state="unhealthy"}', values: 1x90}
      - {series: 'davit_device_state{instance="a", kind="k", device="1", state="unhealthy"}', values: 1x90}
      - {series: 'davit_device_cordoned{instance="a", kind="k", device="1"}', values: 1x90}
      - {series: 'davit_device_state{instance="a", kind="k", device="2", state="withheld"}', values: 1x90}
    alert_rule_test:
      - {alertname: AcceleratorUnhealthy, eval_time: 1m}
      - alertname: AcceleratorUnhealthy
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, kind: k, severity: warning, device: "0", state: unhealthy}
            exp_annotations: {summary: "k=0 on a is unhealthy", description: "Run davit doctor there."}
  - interval: 1m
    input_series:
      - {series: 'davit_backend_up{instance="a", kind="k"}', values: 0x90}
    alert_rule_test:
      - {alertname: AcceleratorDriverDown, eval_time: 1m}
      - alertname: AcceleratorDriverDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, kind: k, severity: critical}
            exp_annotations: {summary: "The driver of k on a does not answer", description: "Run davit doctor there."}
  - interval: 1m
    input_series:
      - {series: 'davit_reboot_pending{instance="a", kind="k"}', values: 1x90}
    alert_rule_test:
      - {alertname: AcceleratorRebootDue, eval_time: 1m}
      - alertname: AcceleratorRebootDue
        eval_time: 65m
        exp_alerts:
          - exp_labels: {instance: a, kind: k, severity: warning}
            exp_annotations: {summary: "k on a waits for a reboot", description: "Drain the host, and reboot it."}
  - interval: 1m
    input_series:
      - {series: 'davit_temperature_celsius{instance="a", kind="k", device="0"}', values: 95x90}
      - {series: 'davit_temperature_celsius{instance="a", kind="k", device="1"}', values: 80x90}
    alert_rule_test:
      - {alertname: AcceleratorHot, eval_time: 1m}
      - alertname: AcceleratorHot
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, kind: k, severity: warning, device: "0"}
            exp_annotations: {summary: "k=0 on a is too hot", description: "Check its cooling."}
  - interval: 1m
    input_series:
      - {series: 'davit_throttled{instance="a", kind="k", device="0", reason="heat"}', values: 1x90}
      - {series: 'davit_throttled{instance="a", kind="k", device="1", reason="power"}', values: 1x90}
    alert_rule_test:
      - {alertname: AcceleratorHot, eval_time: 1m}
      - alertname: AcceleratorHot
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, kind: k, severity: warning, device: "0", reason: heat}
            exp_annotations: {summary: "k=0 on a is too hot", description: "Check its cooling."}
  - interval: 1m
    input_series:
      - {series: 'davit_container_device_info{instance="a", kind="k", device="0", container="c", container_id="1"}', values: 1x90}
      - {series: 'davit_container_device_info{instance="a", kind="k", device="1"}', values: 1x90}
      - {series: 'davit_utilization_ratio{instance="a", kind="k", device="0"}', values: 0x90}
      - {series: 'davit_utilization_ratio{instance="a", kind="k", device="1"}', values: 0.9x90}
      - {series: 'davit_utilization_ratio{instance="a", kind="k", device="2"}', values: 0x90}
    alert_rule_test:
      - {alertname: AcceleratorAllocatedAndIdle, eval_time: 1m}
      - alertname: AcceleratorAllocatedAndIdle
        eval_time: 70m
        exp_alerts:
          - exp_labels: {instance: a, kind: k, severity: info, device: "0", container: c, container_id: "1"}
            exp_annotations: {summary: "k=0 on a is allocated and idle", description: "Container c 1 has it."}
