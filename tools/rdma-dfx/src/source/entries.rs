// SPDX-License-Identifier: GPL-2.0

//! The entries of nldev's lists, read one attribute at a time from netlink or from a file.

use std::net::SocketAddr;

use super::{
    attributes::{attributes, Ms, Said},
    qp_entry::QpFields,
};
use crate::model::{
    device::Device,
    fact::{Fact, Gap, List},
    field::{FromFields, Key, Value},
    name::Name,
    objects::{Arming, CmId, Common, Cq, CqRing, Srq, Stage, Turn, UserContext},
    qp::Qp,
};

/// A kind of object that a device has a list of.
pub trait Listed: Sized {
    /// What an entry says of one, apart from what all kinds have.
    type Fields: Default;

    /// The name of the kind in `rdma res show`.
    const KIND: &str;

    /// Takes an attribute. It is `None` for a bad value.
    fn set(fields: &mut Self::Fields, key: Key<'_>, value: Value<'_>) -> Option<()>;

    /// Says what is wrong with an entry of a file, if it is not of this kind.
    fn check(_: &Entry<Self>) -> Result<(), &'static str> {
        Ok(())
    }

    /// The object, with a gap for whatever its entry lacks.
    fn new(fields: Self::Fields, common: Common) -> Self;

    /// A device's list of this kind.
    fn list(device: &mut Device) -> &mut List<Self>;
}

/// The entry of one object.
pub struct Entry<T: Listed> {
    pub device: Option<Name>,
    common: Common,
    fields: T::Fields,
}

impl<T: Listed> Entry<T> {
    /// The object that it describes.
    #[inline]
    pub fn into_object(self) -> T {
        T::new(self.fields, self.common)
    }
}

impl<T: Listed> Default for Entry<T> {
    fn default() -> Self {
        Self {
            device: None,
            common: Common::default(),
            fields: T::Fields::default(),
        }
    }
}

impl<T: Listed> FromFields for Entry<T> {
    fn set(&mut self, key: Key<'_>, value: Value<'_>) -> Option<()> {
        let common = &mut self.common;
        match key {
            Key::Core(b"ifname") => self.device = Some(value.name()?),
            Key::Core(b"pid") => common.owner.pid = Some(value.number()?),
            Key::Core(b"comm") => common.owner.comm = Some(value.name()?),
            Key::Core(b"ctxn") | Key::Driver(b"ctxn") => common.context = Some(value.number()?),
            _ => T::set(&mut self.fields, key, value)?,
        }
        Some(())
    }

    fn check(&self) -> Result<(), &'static str> {
        T::check(self)
    }
}

impl Listed for Qp {
    type Fields = QpFields;

    const KIND: &str = "qp";

    fn set(fields: &mut QpFields, key: Key<'_>, value: Value<'_>) -> Option<()> {
        fields.set(key, value)
    }

    fn check(entry: &Entry<Self>) -> Result<(), &'static str> {
        entry.fields.check(entry.device.is_some())
    }

    fn new(fields: QpFields, common: Common) -> Self {
        fields.to_qp(common)
    }

    fn list(device: &mut Device) -> &mut List<Self> {
        &mut device.qps
    }
}

attributes! {
    struct Attributes {
        cq_used cq_ci armed solicited_only srq_used devx_objs: u32,
        last_event cm_wait: Said,
        state_ms: Ms,
        pinned_bytes: u64,
    }
}

/// What an entry says of an object other than a QP.
#[derive(Default)]
pub struct Fields {
    own: Attributes,
    id: u32,
    qpn: Option<u32>,
    source: Option<SocketAddr>,
    peer: Option<SocketAddr>,
    stage: Stage,
}

impl Fields {
    /// `id` is the name of the attribute that numbers this kind.
    fn set(&mut self, id: &str, key: Key<'_>, value: Value<'_>) -> Option<()> {
        match key {
            Key::Driver(name) => self.own.set(name, value)?,
            Key::Core(name) if name == id.as_bytes() => self.id = value.number()?,
            Key::Core(_) => {}
        }
        Some(())
    }
}

fn told<T>(value: Option<T>) -> Fact<T> {
    Fact::or_gap(value, Gap::DeviceCannotTell)
}

impl Listed for Cq {
    type Fields = Fields;

    const KIND: &str = "cq";

    fn set(fields: &mut Fields, key: Key<'_>, value: Value<'_>) -> Option<()> {
        fields.set("cqn", key, value)
    }

    fn new(Fields { own, id, .. }: Fields, common: Common) -> Self {
        let ring = own.cq_used.zip(own.cq_ci);
        Self {
            common,
            id,
            ring: told(ring.map(|(used, consumer)| CqRing { used, consumer })),
            before: Fact::missing(Gap::OneLook),
            arming: told(own.armed.map(|armed| match (armed, own.solicited_only) {
                (0, _) => Arming::None,
                (_, Some(1..)) => Arming::Solicited,
                _ => Arming::Next,
            })),
        }
    }

    fn list(device: &mut Device) -> &mut List<Self> {
        &mut device.cqs
    }
}

impl Listed for Srq {
    type Fields = Fields;

    const KIND: &str = "srq";

    fn set(fields: &mut Fields, key: Key<'_>, value: Value<'_>) -> Option<()> {
        fields.set("srqn", key, value)
    }

    fn new(Fields { own, id, .. }: Fields, _: Common) -> Self {
        let left = told(own.srq_used);
        Self { id, left }
    }

    fn list(device: &mut Device) -> &mut List<Self> {
        &mut device.srqs
    }
}

impl Listed for CmId {
    type Fields = Fields;

    const KIND: &str = "cm_id";

    fn set(fields: &mut Fields, key: Key<'_>, value: Value<'_>) -> Option<()> {
        match key {
            Key::Core(b"lqpn") => fields.qpn = Some(value.number()?),
            Key::Core(b"src-addr") => fields.source = value.parsed(),
            Key::Core(b"dst-addr") => fields.peer = value.parsed(),
            Key::Core(b"state") => {
                fields.stage = match value {
                    Value::Text(b"LISTEN") => Stage::Listening,
                    Value::Text(b"CONNECT") => Stage::Connecting,
                    Value::Text(b"DISCONNECT") => Stage::Disconnected,
                    _ => Stage::Other,
                }
            }
            _ => fields.set("cm-idn", key, value)?,
        }
        Some(())
    }

    fn new(fields: Fields, common: Common) -> Self {
        let own = fields.own;
        let turn = match own.state_ms {
            Some(Ms(ms)) => Fact::known(own.cm_wait.flatten().map(|wait| Turn { wait, ms })),
            None if fields.stage == Stage::Connecting => Fact::missing(Gap::OlderThanModule),
            None => Fact::known(None),
        };
        // The core leaves the end that was told of a disconnect in CONNECT.
        let was_told = own
            .last_event
            .flatten()
            .is_some_and(|event| matches!(event.as_str(), "disconnected" | "timewait_exit"));
        Self {
            common,
            id: fields.id,
            qpn: fields.qpn,
            source: fields.source,
            peer: fields.peer,
            stage: if was_told {
                Stage::Disconnected
            } else {
                fields.stage
            },
            turn,
            second_look: Fact::missing(Gap::OneLook),
        }
    }

    fn list(device: &mut Device) -> &mut List<Self> {
        &mut device.cm_ids
    }
}

impl Listed for UserContext {
    type Fields = Fields;

    const KIND: &str = "ctx";

    fn set(fields: &mut Fields, key: Key<'_>, value: Value<'_>) -> Option<()> {
        fields.set("ctxn", key, value)
    }

    fn new(fields: Fields, common: Common) -> Self {
        Self {
            common,
            pinned_bytes: told(fields.own.pinned_bytes),
            devx_objs: fields.own.devx_objs,
        }
    }

    fn list(device: &mut Device) -> &mut List<Self> {
        &mut device.contexts
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::attributes::is_harmless;

    #[test]
    fn each_attribute_is_in_the_modules_tables_and_in_every_bundle() {
        assert!(Attributes::NAMES.iter().all(|name| is_harmless(name)));
    }
}
