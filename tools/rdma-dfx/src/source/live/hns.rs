// SPDX-License-Identifier: GPL-2.0

//! The context of an hns QP, which is decoded by the tables that the module uses.

use std::io;

use super::{
    nldev::{self, Kind},
    read_line,
};
use crate::model::{device::Link, field::Key, name::Name, qp::id_on_port};
use diag::{
    hns::decode::{self, Chip, QpContext, QpShape},
    value::Put,
    verbs::{QpState, QpType},
    words::Word,
};

/// Only hns has this attribute in a QP's entry.
const SIGN: &[u8] = b"ext_sge_sge_cnt";

/// The context of one QP.
#[derive(Clone)]
pub(super) struct Context {
    bytes: QpContext,
    chip: Chip,
    shape: QpShape,
}

impl Context {
    /// Puts the attributes that the module would have.
    pub(super) fn show(&self, put: Put<'_>) {
        decode::qp(&self.bytes, self.chip, self.shape, None, put);
        decode::retry_limits(&self.bytes, put);
    }
}

/// hip08 is revision 0x21 of its PCI function. Where sysfs does not tell, only hip09 has counters.
fn chip_of(link: &Link) -> Chip {
    let is_hip08 = match read_line(link.in_sysfs("device/revision")) {
        Some(revision) => revision.as_str() == "0x21",
        None => !link.in_sysfs("ports/1/hw_counters").exists(),
    };
    if is_hip08 {
        Chip::Hip08
    } else {
        Chip::Hip09
    }
}

/// Reads the contexts of one look.
#[derive(Default)]
pub(super) struct Reader {
    /// The device that was asked last, and its chip.
    latest: Option<(Name, Chip)>,
}

impl Reader {
    /// The context of the QP that has this entry in a dump, if it is of hns and has one to give.
    pub(super) fn read(
        &mut self,
        link: &Link,
        entry: &[u8],
        raw_dump: impl FnOnce(u32) -> io::Result<Vec<u8>>,
    ) -> Option<Context> {
        let mut is_hns = false;
        nldev::fields(Kind::QP, entry, &mut |key, _| {
            is_hns |= matches!(key, Key::Driver(SIGN))
        });
        let number = |attribute| nldev::find_number::<u32>(entry, attribute);
        let transport = QpType::from_number(number(nldev::TYPE).filter(|_| is_hns)?)?;

        // A QP in RESET has no context, and zeroes say the same.
        let mut bytes = Some([0; size_of::<QpContext>()]);
        if QpState::from_number(number(nldev::STATE)?) != Some(QpState::Reset) {
            let (port, qpn) = (number(nldev::PORT)?, number(nldev::QPN)?);
            let id = if transport == QpType::Gsi {
                id_on_port(qpn, port)
            } else {
                qpn
            };
            // Linux 6.1 gives only a few words of it, in an order of their own.
            bytes = raw_dump(id).ok()?.first_chunk().copied();
        }

        self.latest.take_if(|(name, _)| *name != link.ifname);
        let (_, chip) = self
            .latest
            .get_or_insert_with(|| (link.ifname.clone(), chip_of(link)));
        let shape = QpShape {
            connected: !transport.is_datagram(),
            send_ring: transport != QpType::XrcTarget,
            // Its index of posted receives lags behind a word in the program's memory.
            receive_ring: false,
            send_cq: false,
            receive_cq: false,
        };
        Some(Context {
            bytes: bytes?,
            chip: *chip,
            shape,
        })
    }
}
