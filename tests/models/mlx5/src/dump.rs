// SPDX-License-Identifier: GPL-2.0

//! The resource dump, which `rdma -r` shows: a chain of segments.

use crate::ifc::header::{QUERY_CQ, QUERY_MKEY, QUERY_QP};
use crate::ifc::Layout;
use crate::nic::Nic;

const MENU: u32 = 0xffff;
const INFO: u32 = 0xfffe;
const TERMINATE: u32 = 0xfffb;
const COMMAND: u32 = 0xfffa;
const ERROR: u32 = 0xfff9;
/// The driver looks each type up by its name, so the numbers are the model's own.
const RESOURCES: [(u32, &str, u32); 3] = [
    (0x1031, "PRM_QUERY_QP", QUERY_QP),
    (0x1032, "PRM_QUERY_CQ", QUERY_CQ),
    (0x1033, "PRM_QUERY_MKEY", QUERY_MKEY),
];

fn segment(kind: u32, mut bytes: Vec<u8>) -> Vec<u8> {
    let words = bytes.len() / 4;
    set!(
        bytes,
        resource_dump_segment_header {
            length_dw: words,
            segment_type: kind
        }
    );
    bytes
}

fn menu() -> Vec<u8> {
    let mut menu = zeroed!(resource_dump_menu_segment);
    set!(
        menu,
        resource_dump_menu_segment {
            num_of_records: RESOURCES.len()
        }
    );
    for (kind, name, _) in RESOURCES {
        let mut record = zeroed!(resource_dump_menu_record);
        set!(
            record,
            resource_dump_menu_record {
                segment_type: kind,
                support_index1: 1
            }
        );
        record.put(
            field!(resource_dump_menu_record.segment_name),
            name.as_bytes(),
        );
        menu.extend(record);
    }
    segment(MENU, menu)
}

impl Nic {
    pub fn dump_resource(&self, register: &mut [u8]) {
        let kind = register.get32(field!(resource_dump.segment_type));
        let number = register.get32(field!(resource_dump.index1));
        let mut command = zeroed!(resource_dump_command_segment);
        set!(
            command,
            resource_dump_command_segment {
                segment_called: kind,
                index1: number
            }
        );
        let body = if kind == MENU {
            Some(menu())
        } else {
            self.resource(kind, number)
        };
        let dump = [
            segment(INFO, zeroed!(resource_dump_info_segment)),
            segment(COMMAND, command),
            body.unwrap_or_else(|| segment(ERROR, zeroed!(resource_dump_error_segment))),
            segment(TERMINATE, zeroed!(resource_dump_terminate_segment)),
        ]
        .concat();
        self.memory
            .write(register.get64(field!(resource_dump.address)), &dump);
        let sequence = register.get32(field!(resource_dump.seq_num)) + 1;
        set!(
            register,
            resource_dump {
                size: dump.len(),
                seq_num: sequence,
                more_dump: 0
            }
        );
    }

    fn resource(&self, kind: u32, number: u32) -> Option<Vec<u8>> {
        let (_, _, query) = RESOURCES.iter().find(|resource| resource.0 == kind)?;
        let mut bytes = zeroed!(resource_dump_resource_segment);
        set!(bytes, resource_dump_resource_segment { index1: number });
        bytes.resize(bytes.len() + self.controls.qpc_shift as usize, 0);
        bytes.extend(self.query(*query, number, false)?);
        Some(segment(kind, bytes))
    }
}
