// SPDX-License-Identifier: GPL-2.0

//! What the module was loaded with: its parameters, and the drivers that it serves.

use kernel::{prelude::*, sync::SetOnce};

use super::{
    error::AttachError,
    install,
    observer::{Observer, Options},
};
use crate::diag::fault::Fault;
use crate::ib::{
    device::Device,
    driver::{self, Driver},
};

/// A driver whose devices get an observer.
pub(crate) struct Served {
    /// The name of the driver's module.
    pub(super) module: &'static str,
    claims: fn(Device<'_>) -> bool,
    /// It is [`install::attach`], with the contract of that.
    pub(super) attach: unsafe fn(Device<'_>, Options, bool) -> Result<(), AttachError>,
}

impl Served {
    /// Serves the devices of `O`'s driver with `O`.
    pub(crate) const fn by<O: Observer>() -> Self {
        Self {
            module: O::Driver::MODULE,
            claims: driver::claims_to_be::<O::Driver>,
            attach: install::attach::<O>,
        }
    }
}

/// What stays the same from loading to unloading.
pub(super) struct Settings {
    pub(super) module: &'static ThisModule,
    pub(super) options: Options,
    pub(super) drivers: &'static [Served],
    /// Takes a fault that has come before any device was chosen.
    pub(super) stray_fault: fn(&Fault),
}

/// `Client::register` sets it, before anything can ask.
pub(super) static SETTINGS: SetOnce<Settings> = SetOnce::new();

impl Settings {
    /// The settings and the first driver that fits the device, if any does.
    pub(super) fn of(device: Device<'_>) -> Option<(&'static Self, &'static Served)> {
        let settings = SETTINGS.as_ref()?;
        let driver = settings.drivers.iter().find(|it| (it.claims)(device))?;
        Some((settings, driver))
    }
}
