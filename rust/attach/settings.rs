// SPDX-License-Identifier: GPL-2.0

//! What the module was loaded with: its parameters, and the drivers that it serves.

use kernel::{prelude::*, sync::SetOnce};

use super::install;
use crate::ib::{
    device::Device,
    driver::{self, Driver},
};
use crate::probe::error::AttachError;
use crate::tables::observer::{GenericFor, Observer, Options};

/// A driver whose devices get an observer.
pub(crate) struct Served {
    /// The name of the driver's module.
    pub(super) module: &'static str,
    /// It stands for any driver, and knows only what the core does.
    pub(super) is_generic: bool,
    /// It is [`Driver::IS_FOREIGN`].
    pub(super) is_foreign: bool,
    claims: fn(Device<'_>) -> bool,
    mismatch: fn(Device<'_>) -> Option<&'static str>,
    /// It is [`install::attach`], with the contract of that.
    pub(super) attach: unsafe fn(Device<'_>, Options, bool) -> Result<(), AttachError>,
}

impl Served {
    /// Serves the devices of `O`'s driver with `O`.
    pub(crate) const fn by<O: Observer>() -> Self {
        Self {
            module: O::Driver::MODULE,
            is_generic: driver::is_generic::<O::Driver>(),
            is_foreign: O::Driver::IS_FOREIGN,
            claims: driver::claims_to_be::<O::Driver>,
            mismatch: |device| driver::identify::<O::Driver>(device).err(),
            attach: install::attach::<O>,
        }
    }

    /// How a device's foreign driver differs from our build. The generic one then stands in for it.
    pub(super) fn gives_way(&self, device: Device<'_>) -> Option<&'static str> {
        (self.mismatch)(device).filter(|_| self.is_foreign && (self.claims)(device))
    }

    /// Whether a module of this driver's name drives a device. Another may use the same driver id.
    pub(super) fn is_module_of(&self, device: Device<'_>) -> bool {
        driver::module_of(device).is_none_or(|it| it.name().to_bytes() == self.module.as_bytes())
    }
}

/// What stays the same from loading to unloading.
pub(super) struct Settings {
    pub(super) module: &'static ThisModule,
    pub(super) options: Options,
    pub(super) drivers: &'static [Served],
}

/// `Client::register` sets it, before anything can ask.
pub(super) static SETTINGS: SetOnce<Settings> = SetOnce::new();

impl Settings {
    /// The settings and the first driver that fits the device, if any does.
    pub(super) fn of(device: Device<'_>) -> Option<(&'static Self, &'static Served)> {
        let settings = SETTINGS.as_ref()?;
        let mut allowed = settings
            .drivers
            .iter()
            .filter(|it| match settings.options.generic {
                GenericFor::Nobody => !it.is_generic,
                GenericFor::Others => true,
                GenericFor::All => it.is_generic,
            });
        let driver = allowed.find(|it| (it.claims)(device) && it.gives_way(device).is_none())?;
        Some((settings, driver))
    }
}
