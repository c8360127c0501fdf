// SPDX-License-Identifier: GPL-2.0

//! The context of an mlx5 QP, from the firmware's resource dump.

use std::{
    collections::HashSet,
    io::{self, ErrorKind},
};

use super::nldev::{self, Kind};
use crate::model::{device::Link, field::Key, name::Name};
use crate::source::qp_entry::UNUSABLE_CONTEXT;
use diag::{
    field::Report,
    mlx5::{context::QpContext, dump::Told},
    report::QpReport,
    value::Put,
    verbs::{QpState, QpType},
    words::Word,
};

/// What the firmware has given for one QP.
#[derive(Clone)]
pub(super) enum Context {
    Read {
        context: Box<QpContext>,
        transport: QpType,
        /// The module's generic driver has told the QP's path already.
        has_path: bool,
    },
    /// The QP cannot send yet, or is QP 1, which has no context of its own.
    Needless,
    Unusable,
}

impl Context {
    /// The value that marks the QP's entry.
    pub(super) fn mark(&self) -> &'static str {
        match self {
            Self::Unusable => UNUSABLE_CONTEXT,
            _ => "mlx5",
        }
    }

    /// Puts the attributes that the module would have.
    pub(super) fn show(&self, put: Put<'_>) {
        if let Self::Read {
            context,
            transport,
            has_path,
        } = self
        {
            if !has_path {
                let mut report = QpReport::default();
                context.report(*transport, &mut report);
                report.show(put);
            }
            context.show(*transport, put);
        }
    }
}

/// Reads the contexts of one look.
#[derive(Default)]
pub(super) struct Reader {
    /// The devices that have failed a dump, and are not asked again. A failure can take a minute.
    silent: HashSet<Name>,
}

impl Reader {
    /// The context of the QP that has this entry, unless the module has shown it.
    pub(super) fn read(
        &mut self,
        link: &Link,
        entry: &[u8],
        raw_dump: impl FnOnce(u32) -> io::Result<Vec<u8>>,
    ) -> Option<Context> {
        let (mut is_shown, mut has_path) = (false, false);
        nldev::fields(Kind::QP, entry, &mut |key, _| {
            is_shown |= matches!(key, Key::Driver(b"qp_buf_sz"));
            has_path |= matches!(key, Key::Driver(b"mtu"));
        });
        let number = |attribute| nldev::find_number::<u32>(entry, attribute);
        let told = Told {
            qpn: number(nldev::QPN).filter(|_| !is_shown)?,
            transport: QpType::from_number(number(nldev::TYPE)?)?,
            state: QpState::from_number(number(nldev::STATE)?)?,
            peer_qpn: number(nldev::PEER_QPN),
            send_psn: number(nldev::SEND_PSN),
            receive_psn: number(nldev::RECEIVE_PSN),
        };
        match (told.transport, told.state) {
            (QpType::RawPacket | QpType::Smi, _) => return None,
            (QpType::Gsi, _) | (_, QpState::Reset | QpState::Init) => {
                return Some(Context::Needless)
            }
            _ if self.silent.contains(&link.ifname) => return Some(Context::Unusable),
            _ => {}
        }
        let dump = raw_dump(told.qpn).inspect_err(|error| {
            // The QP may just have been destroyed.
            if error.kind() != ErrorKind::NotFound {
                self.silent.insert(link.ifname.clone());
            }
        });
        let context = dump.ok().and_then(|dump| told.context_in(&dump));
        Some(context.map_or(Context::Unusable, |context| Context::Read {
            context: Box::new(context),
            transport: told.transport,
            has_path,
        }))
    }
}
