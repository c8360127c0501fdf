# SPDX-License-Identifier: GPL-2.0
groups:
  - name: rdma_dfx
    rules:
      - alert: RdmaQpStuck
        expr: rdma_dfx_stuck_qps > 0
        for: 2m
        annotations:
          summary: "{{ $value }} QPs of {{ $labels.device }} are stuck with sq_wait {{ $labels.wait }}"

      # A disconnect leaves its QPs in ERR too, and from before the module their cause is not known.
      - alert: RdmaQpFailed
        expr: rdma_dfx_failed_qps{cause!~"modify|unknown"} > 0
        annotations:
          summary: "{{ $value }} QPs of {{ $labels.device }} failed with err_cause {{ $labels.cause }}"

      - alert: RdmaGsiQpFailed
        expr: rdma_dfx_failed_gsi_qps > 0
        annotations:
          summary: "rdma_cm cannot connect through {{ $labels.device }}: delete its link and add it again"

      # Most programs destroy a failed QP at once, and then only the counter remembers it.
      - alert: RdmaQpsFailing
        expr: increase(rdma_port_stat_total{name="qps_failed"}[10m]) > 0
        annotations:
          summary: "QPs of {{ $labels.device }} failed in the last 10 minutes"

      # These have no counter, or none on most devices. ib_core owns the GSI QP, whose alert is above.
      - alert: RdmaProgramFault
        expr: >-
          sum without (detail) (
            rdma_dfx_recent_faults{kind=~"qp_failed|qp_abandoned|cq_overflow|cq_error",comm!="ib_core"}
            or rdma_dfx_recent_faults{detail=~"memlock|rdma_cgroup"}
          ) > 0
        annotations:
          summary: "{{ $labels.comm }} had {{ $labels.kind }} on {{ $labels.device }}: run rdma-dfx why"

      - alert: RdmaDeviceUnreadable
        expr: rdma_dfx_unread{part="device"} > 0
        for: 5m
        annotations:
          summary: "The metrics of {{ $labels.device }} are not whole: run rdma-dfx why"

      - alert: RdmaDfxMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~".*rdma_dfx\\.prom"} > 300
        annotations:
          summary: "rdma-dfx-textfile has not succeeded for 5 minutes"
