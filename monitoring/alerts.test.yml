# SPDX-License-Identifier: GPL-2.0
# promtool test rules monitoring/alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a QP that stays stuck alerts, and a short stall does not
    input_series:
      - series: rdma_dfx_stuck_qps{device="rxe0",wait="rnr"}
        values: 3x5
      - series: rdma_dfx_stuck_qps{device="rxe0",wait="ack"}
        values: _ _ 1 1 stale
    alert_rule_test:
      - alertname: RdmaQpStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {device: rxe0, wait: rnr}
            exp_annotations: {summary: 3 QPs of rxe0 are stuck with sq_wait rnr}

  - name: a failure alerts, and a QP that its owner moved to ERR does not
    input_series:
      - series: rdma_dfx_failed_qps{device="rxe0",cause="retry_exceeded"}
        values: 2x1
      - series: rdma_dfx_failed_qps{device="rxe0",cause="modify"}
        values: 9x1
      - series: rdma_dfx_failed_qps{device="hns_0",cause="unknown"}
        values: 4x1
    alert_rule_test:
      - alertname: RdmaQpFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {device: rxe0, cause: retry_exceeded}
            exp_annotations: {summary: 2 QPs of rxe0 failed with err_cause retry_exceeded}

  - name: a failed GSI QP has an alert of its own
    input_series:
      - series: rdma_dfx_failed_gsi_qps{device="rxe0"}
        values: 1x1
    alert_rule_test:
      - alertname: RdmaGsiQpFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {device: rxe0}
            exp_annotations:
              summary: "rdma_cm cannot connect through rxe0: delete its link and add it again"

  - name: new failures alert, and old ones do not
    input_series:
      - series: rdma_port_stat_total{device="rxe0",name="qps_failed",port="1"}
        values: 4 4 5 5
      - series: rdma_port_stat_total{device="rxe1",name="qps_failed",port="1"}
        values: 7x3
      - series: rdma_port_stat_total{device="rxe1",name="qps_created",port="1"}
        values: 7+1x3
    alert_rule_test:
      - alertname: RdmaQpsFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {device: rxe0, name: qps_failed, port: "1"}
            exp_annotations: {summary: QPs of rxe0 failed in the last 10 minutes}

  - name: a program's fault alerts, and a link flap or a refused connect does not
    input_series:
      - series: rdma_dfx_recent_faults{cause="rnr",comm="train",device="rxe0",kind="qp_abandoned"}
        values: 2x1
      - series: rdma_dfx_recent_faults{cause="link_down",comm="ib_core",device="rxe0",kind="qp_failed"}
        values: 1x1
      - series: rdma_dfx_recent_faults{cause="port_down",device="rxe0",kind="device"}
        values: 1x1
      - series: rdma_dfx_recent_faults{cause="rejected",comm="rping",detail="no_listener",device="rxe0",kind="cm_failed"}
        values: 1x1
    alert_rule_test:
      - alertname: RdmaProgramFault
        eval_time: 1m
        exp_alerts:
          - exp_labels: {cause: rnr, comm: train, device: rxe0, kind: qp_abandoned}
            exp_annotations: {summary: "train had qp_abandoned on rxe0: run rdma-dfx why"}

  - name: a limit that an operator has set alerts, and a program's own mistake does not
    input_series:
      - series: rdma_dfx_recent_faults{cause="create_qp",comm="train",detail="rdma_cgroup",device="rxe0",kind="verb_refused"}
        values: 1x1
      - series: rdma_dfx_recent_faults{cause="reg_mr",comm="store",detail="shared_file",device="rxe0",kind="verb_refused"}
        values: 1x1
    alert_rule_test:
      - alertname: RdmaProgramFault
        eval_time: 1m
        exp_alerts:
          - exp_labels: {cause: create_qp, comm: train, device: rxe0, kind: verb_refused}
            exp_annotations: {summary: "train had verb_refused on rxe0: run rdma-dfx why"}

  - name: a device that stays unreadable alerts, and one failed run or no history does not
    input_series:
      - series: rdma_dfx_unread{device="hns_0",part="device"}
        values: 1x6
      - series: rdma_dfx_unread{device="hns_1",part="device"}
        values: _ _ _ _ _ 1 stale
      - series: rdma_dfx_unread{part="history"}
        values: 1x6
    alert_rule_test:
      - alertname: RdmaDeviceUnreadable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {device: hns_0, part: device}
            exp_annotations: {summary: "The metrics of hns_0 are not whole: run rdma-dfx why"}

  - name: our file alerts once it is old, and another's does not
    input_series:
      - series: node_textfile_mtime_seconds{file="/metrics/rdma_dfx.prom"}
        values: 0x6
      - series: node_textfile_mtime_seconds{file="/metrics/apt.prom"}
        values: 0x6
    alert_rule_test:
      - alertname: RdmaDfxMetricsStale
        eval_time: 4m
      - alertname: RdmaDfxMetricsStale
        eval_time: 6m
        exp_alerts:
          - exp_labels: {file: /metrics/rdma_dfx.prom}
            exp_annotations: {summary: rdma-dfx-textfile has not succeeded for 5 minutes}
