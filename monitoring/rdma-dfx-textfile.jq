# SPDX-License-Identifier: GPL-2.0
# Prometheus text from hw_counters files (the inputs) and a dump of QPs ($qps).

# Takes an array of {labels, value}.
def family($name; $type; $help):
  "# HELP \($name) \($help)",
  "# TYPE \($name) \($type)",
  (.[] | "\($name){\(.labels | to_entries | map("\(.key)=\(.value | @json)") | join(","))} \(.value)");

def count_by(labels): map({device: .ifname} + labels) | group_by(.) | map({labels: .[0], value: length});

def counters:
  [ inputs as $value
    | (input_filename / "/") as [$_, $_, $_, $_, $device, $_, $port, $_, $name]
    | select($name != "lifespan")
    | {labels: {$device, $name, $port}, $value} ]
  | family("rdma_port_stat_total"; "counter"; "The port's counters, as in rdma stat show.");

def failed:
  map(select(.state == "ERR" and .type != "GSI"))
  | count_by({cause: (.drv_err_cause // "unknown")})
  | family("rdma_dfx_failed_qps"; "gauge"; "QPs in ERR, by err_cause.");

def failed_gsi:
  map(select(.state == "ERR" and .type == "GSI"))
  | count_by({})
  | family("rdma_dfx_failed_gsi_qps"; "gauge"; "GSI QPs in ERR, without which rdma_cm cannot connect.");

def stuck:
  map(select(.drv_sq_wait // "none" | . != "none"))
  | map(select((.drv_idle_ms | tonumber) >= ($stuck_ms | tonumber)))
  | count_by({wait: .drv_sq_wait})
  | family("rdma_dfx_stuck_qps"; "gauge"; "QPs whose send queue is held up for \($stuck_ms) ms or more, by sq_wait.");

# Every rxe and hns device has a GSI QP, so none at all means that we are blind, not that all is well.
def ours:
  map(select(has("drv_qp_buf_sz")))
  | if . == [] then
      "rdma-dfx-textfile: no QP has rdma_dfx's attributes; that takes the module, an rxe or hns device, and CAP_NET_ADMIN\n"
      | halt_error(1)
    end;

($qps | flatten | ours | failed, failed_gsi, stuck), counters
