// SPDX-License-Identifier: GPL-2.0

//! What the device says that it can do.

use crate::nic::Nic;

const GENERAL: u32 = 0;
const ATOMIC: u32 = 3;
const ROCE: u32 = 4;
const DEBUG: u32 = 0xd;

impl Nic {
    pub fn capabilities(&self, kind: u32) -> Vec<u8> {
        let mut page = zeroed!(cmd_hca_cap);
        match kind {
            GENERAL => self.general_capabilities(&mut page),
            // Compare-and-swap and fetch-and-add, on 8 bytes in the host's order.
            ATOMIC => set!(
                page,
                atomic_caps {
                    atomic_operations: 3,
                    atomic_size_qp: 8,
                    atomic_req_8B_endianness_mode: 1,
                }
            ),
            // RoCE v1 and v2, over IPv4 and IPv6.
            ROCE => set!(
                page,
                roce_cap {
                    roce_version: 5,
                    l3_type: 7,
                    roce_address_table_size: 16,
                    r_roce_min_src_udp_port: 0xc000,
                }
            ),
            DEBUG => set!(
                page,
                debug_cap {
                    resource_dump: self.controls.no_resource_dump == 0
                }
            ),
            _ => {}
        }
        page
    }

    fn general_capabilities(&self, page: &mut [u8]) {
        set!(
            page,
            cmd_hca_cap {
                port_type: 1,
                num_ports: 1,
                roce: 1,
                rc: 1,
                uc: 1,
                ud: 1,
                atomic: 1,
                cqe_version: 1,
                cq_resize: 1,
                debug: 1,
                qpc_extension: self.controls.no_qpc_ext == 0,
                qp_error_syndrome: self.controls.no_qpc_ext == 0,
                out_of_seq_cnt: 1,
                retransmission_q_counters: 1,
                enhanced_error_q_counters: 1,
                // Linux 6.1 does not load without XRC, which the model cannot carry.
                xrc: 1,
                // An MR's pages then come with CREATE_MKEY, and not in a UMR request.
                umr_modify_entity_size_disabled: 1,
            }
        );
        set!(
            page,
            cmd_hca_cap {
                log_max_qp: 18,
                log_max_qp_sz: 15,
                log_max_cq: 24,
                log_max_cq_sz: 22,
                log_max_srq: 23,
                log_max_srq_sz: 15,
                log_max_rmp: 23,
                log_max_eq: 6,
                log_max_eq_sz: 22,
                log_max_mkey: 24,
                log_max_mrw_sz: 64,
                log_max_klm_list_size: 16,
                log_max_pd: 23,
                log_max_xrcd: 24,
                log_max_transport_domain: 16,
                log_max_msg: 30,
                log_max_ra_req_qp: 4,
                log_max_ra_res_qp: 4,
                log_pg_sz: 12,
                log_bf_reg_size: 9,
                max_qp_cnt: 255,
                max_wqe_sz_sq: 1024,
                max_wqe_sz_rq: 512,
                local_ca_ack_delay: 16,
            }
        );
        if self.controls.devx != 0 {
            set!(
                page,
                cmd_hca_cap {
                    log_max_uctx: 16,
                    log_max_umem: 16
                }
            );
        }
    }
}
