# Prometheus alerts for the series of Davit. A cordon silences those of its card.
groups:
  - name: davit
    rules:
      - alert: AcceleratorLost
        expr: >-
          davit_device_state{state="lost"}
          unless on (instance, kind, device) davit_device_cordoned == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }}={{ $labels.device }} on {{ $labels.instance }} is lost"
          description: "Run davit doctor there."
      - alert: AcceleratorUnhealthy
        expr: >-
          davit_device_state{state="unhealthy"}
          unless on (instance, kind, device) davit_device_cordoned == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }}={{ $labels.device }} on {{ $labels.instance }} is unhealthy"
          description: "Run davit doctor there."
      - alert: AcceleratorDriverDown
        expr: >-
          davit_backend_up == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The driver of {{ $labels.kind }} on {{ $labels.instance }} does not answer"
          description: "Run davit doctor there."
      - alert: AcceleratorRebootDue
        expr: >-
          davit_reboot_pending == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.instance }} waits for a reboot"
          description: "Drain the host, and reboot it."
      - alert: AcceleratorHot
        expr: >-
          davit_temperature_celsius > 90
          or on (instance, kind, device) davit_throttled{reason="heat"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }}={{ $labels.device }} on {{ $labels.instance }} is too hot"
          description: "Check its cooling."
      - alert: AcceleratorAllocatedAndIdle
        expr: >-
          davit_container_device_info
          and on (instance, kind, device) max_over_time(davit_utilization_ratio[10m]) < 0.02
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.kind }}={{ $labels.device }} on {{ $labels.instance }} is allocated and idle"
          description: "Container {{ $labels.container }} {{ $labels.container_id }} has it."
