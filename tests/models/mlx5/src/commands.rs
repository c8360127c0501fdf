// SPDX-License-Identifier: GPL-2.0

//! What each firmware command does.

use crate::completions::Cq;
use crate::events::Eq;
use crate::ifc::header::*;
use crate::ifc::Layout;
use crate::keys::Key;
use crate::nic::Nic;
use crate::qp::Qp;
use crate::rings::Srq;

/// A command's status, if it fails.
pub type Outcome = Result<(), u8>;
pub const BAD_OPCODE: u8 = 2;
pub const BAD_RESOURCE: u8 = 5;
pub const BAD_STATE: u8 = 9;

/// The commands that make and destroy each kind of object.
const LIVES: [(u32, u32); 13] = [
    (ALLOC_PD, DEALLOC_PD),
    (ALLOC_UAR, DEALLOC_UAR),
    (ALLOC_XRCD, DEALLOC_XRCD),
    (ALLOC_Q_COUNTER, DEALLOC_Q_COUNTER),
    (ALLOC_TRANSPORT_DOMAIN, DEALLOC_TRANSPORT_DOMAIN),
    (CREATE_UCTX, DESTROY_UCTX),
    (CREATE_UMEM, DESTROY_UMEM),
    (CREATE_XRC_SRQ, DESTROY_XRC_SRQ),
    (CREATE_EQ, DESTROY_EQ),
    (CREATE_CQ, DESTROY_CQ),
    (CREATE_MKEY, DESTROY_MKEY),
    (CREATE_RMP, DESTROY_RMP),
    (CREATE_QP, DESTROY_QP),
];
const REGISTER_PTYS: u32 = 0x5004;
const REGISTER_RESOURCE_DUMP: u32 = 0xc000;

impl Nic {
    pub fn execute(&mut self, opcode: u32, input: &[u8], output: &mut [u8]) -> Outcome {
        // Every kind of object has its number where a QP has.
        let number = input.get32(field!(destroy_qp_in.qpn));
        if LIVES.iter().any(|life| life.0 == opcode) {
            set!(
                output,
                create_qp_out {
                    qpn: self.create(opcode, input)
                }
            );
            return Ok(());
        }
        if let Some(life) = LIVES.iter().find(|life| life.1 == opcode) {
            return self.destroy(life.0, number);
        }
        match opcode {
            QUERY_ISSI => set!(
                output,
                query_issi_out {
                    supported_issi_dw0: 2
                }
            ),
            QUERY_HCA_CAP => {
                let kind = input.get32(field!(query_hca_cap_in.op_mod)) >> 1;
                output.put(
                    field!(query_hca_cap_out.capability),
                    &self.capabilities(kind),
                );
            }
            QUERY_NIC_VPORT_CONTEXT => set!(output, query_nic_vport_context_out {
                nic_vport_context.node_guid: 0x0200_00ff_fe00_0501 + u64::from(self.index),
                nic_vport_context.system_image_guid: 0x0200_00ff_fe00_0501 + u64::from(self.index),
            }),
            QUERY_HCA_VPORT_PKEY => {
                let mut pkey = zeroed!(pkey);
                set!(pkey, pkey { pkey: 0xffff });
                output.put(field!(query_hca_vport_pkey_out.pkey), &pkey);
            }
            SET_ROCE_ADDRESS => {
                let index = input.get32(field!(set_roce_address_in.roce_address_index));
                let gid = input.part(field!(set_roce_address_in.roce_address.source_l3_address));
                self.firmware.gids.insert(index, gid.try_into().unwrap());
            }
            MODIFY_CQ => return self.resize_cq(number, input),
            ACCESS_REG => self.access_register(input, output),
            QUERY_Q_COUNTER => {
                let wanted = input.get32(field!(query_q_counter_in.counter_set_id));
                for (&(set, counter), &value) in &self.firmware.counters {
                    if set == wanted {
                        output.set(counter, value.into());
                    }
                }
            }
            QUERY_QP | QUERY_CQ | QUERY_MKEY | QUERY_RMP => {
                let extended = input.has(field!(query_qp_in.qpc_ext));
                let answer = self.query(opcode, number, extended).ok_or(BAD_RESOURCE)?;
                output[..answer.len()].copy_from_slice(&answer);
            }
            RST2INIT_QP | INIT2INIT_QP | INIT2RTR_QP | RTR2RTS_QP | RTS2RTS_QP | TO_ERR_QP
            | TO_RST_QP => {
                let mut outcome = Err(BAD_RESOURCE);
                self.with_qp(number, |nic, qp| outcome = nic.modify(qp, opcode, input));
                return outcome;
            }
            // These have nothing to change in the model, and zeros are a valid answer.
            ENABLE_HCA
            | DISABLE_HCA
            | INIT_HCA
            | TEARDOWN_HCA
            | SET_ISSI
            | SET_HCA_CAP
            | NOP
            | QUERY_PAGES
            | QUERY_ADAPTER
            | MAD_IFC
            | MANAGE_PAGES
            | MODIFY_NIC_VPORT_CONTEXT
            | QUERY_VPORT_STATE
            | QUERY_VPORT_COUNTER
            | QUERY_SPECIAL_CONTEXTS => {}
            _ => {
                eprintln!("mlx5 model: command {opcode:#x} is not modelled");
                return Err(BAD_OPCODE);
            }
        }
        Ok(())
    }

    fn create(&mut self, opcode: u32, input: &[u8]) -> u32 {
        let firmware = &mut self.firmware;
        let used = firmware.numbers.entry(opcode).or_default();
        let number = if matches!(
            opcode,
            CREATE_QP | CREATE_CQ | CREATE_MKEY | CREATE_RMP | CREATE_XRC_SRQ
        ) {
            // These do not come back soon, so that a late packet or a stale key finds nothing.
            // The driver keeps both kinds of SRQ in one table.
            firmware.last_number += 1;
            0x100 + firmware.last_number
        } else {
            // The first pages of BAR 0 hold registers, and cannot be UARs.
            (4..).find(|number| !used.contains(number)).unwrap()
        };
        used.insert(number);
        match opcode {
            CREATE_EQ => drop(firmware.eqs.insert(number, Eq::new(input))),
            CREATE_CQ => drop(firmware.cqs.insert(number, Cq::new(input))),
            CREATE_MKEY => drop(firmware.keys.insert(number, Key::new(input))),
            CREATE_RMP => drop(firmware.srqs.insert(number, Srq::new(input))),
            CREATE_QP => drop(firmware.qps.insert(number, Qp::new(number, input))),
            _ => {}
        }
        number
    }

    fn destroy(&mut self, made_by: u32, number: u32) -> Outcome {
        let firmware = &mut self.firmware;
        firmware
            .numbers
            .entry(made_by)
            .or_default()
            .take(&number)
            .ok_or(BAD_RESOURCE)?;
        match made_by {
            CREATE_EQ => drop(firmware.eqs.remove(&number)),
            CREATE_CQ => drop(firmware.cqs.remove(&number)),
            CREATE_MKEY => drop(firmware.keys.remove(&number)),
            CREATE_RMP => drop(firmware.srqs.remove(&number)),
            CREATE_QP => drop(firmware.qps.remove(&number)),
            ALLOC_Q_COUNTER => firmware.counters.retain(|(set, _), _| *set != number),
            _ => {}
        }
        Ok(())
    }

    /// The answer to the query of an object, if that exists.
    pub fn query(&self, opcode: u32, number: u32, extended: bool) -> Option<Vec<u8>> {
        let (firmware, memory) = (&self.firmware, &self.memory);
        let (mut answer, place, context) = match opcode {
            QUERY_QP => return Some(self.query_qp(firmware.qps.get(&number)?, extended)),
            QUERY_CQ => {
                let context = firmware.cqs.get(&number)?.context(memory);
                (
                    zeroed!(query_cq_out),
                    field!(query_cq_out.cq_context),
                    context,
                )
            }
            QUERY_MKEY => {
                let context = firmware.keys.get(&number)?.context.clone();
                (
                    zeroed!(query_mkey_out),
                    field!(query_mkey_out.memory_key_mkey_entry),
                    context,
                )
            }
            _ => {
                let context = firmware.srqs.get(&number)?.context.clone();
                (
                    zeroed!(query_rmp_out),
                    field!(query_rmp_out.rmp_context),
                    context,
                )
            }
        };
        answer.put(place, &context);
        Some(answer)
    }

    /// Every other register reads as zeros.
    fn access_register(&self, input: &[u8], output: &mut [u8]) {
        let mut register = input
            .onward(field!(access_register_in.register_data))
            .to_vec();
        match input.get32(field!(access_register_in.register_id)) {
            // The link is 100GBASE-CR4.
            REGISTER_PTYS => set!(
                register,
                ptys_reg {
                    eth_proto_oper: 1 << 20
                }
            ),
            REGISTER_RESOURCE_DUMP => self.dump_resource(&mut register),
            _ => return,
        }
        output.put(field!(access_register_out.register_data), &register);
    }
}
