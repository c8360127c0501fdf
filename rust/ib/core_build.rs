// SPDX-License-Identifier: GPL-2.0

//! Proving that the RDMA core's modules are the ones whose layouts our build has checked.
//!
//! A vendor's stack replaces them with modules that export the same names and have other layouts.
//! The loader notices that only in a kernel with `CONFIG_MODVERSIONS`.

use kernel::prelude::*;

use crate::base::module::Module;

/// Each module's build ID in hex. There is none if it is built in, or the build had no binary of it.
const CHECKED: [(&CStr, Option<&str>); 5] = [
    (c"ib_core", option_env!("RDMA_DFX_IB_CORE_BUILD_ID")),
    (c"ib_uverbs", option_env!("RDMA_DFX_IB_UVERBS_BUILD_ID")),
    (c"ib_cm", option_env!("RDMA_DFX_IB_CM_BUILD_ID")),
    (c"iw_cm", option_env!("RDMA_DFX_IW_CM_BUILD_ID")),
    (c"rdma_cm", option_env!("RDMA_DFX_RDMA_CM_BUILD_ID")),
];

/// It completes a sentence that begins with a module's name.
pub(crate) const MISMATCH: &str = "has another build ID than the one that rdma_dfx was built for";

/// Whether this is one of the core's modules, and of another build.
pub(crate) fn is_replaced(module: Module<'_>) -> bool {
    let checked = CHECKED.iter().find(|(name, _)| *name == module.name());
    let hex = checked.and_then(|(_, hex)| *hex);
    hex.is_some_and(|hex| !hex.is_empty() && !module.has_build_id(hex))
}

/// The name of the first such module that is loaded, if any is. It may sleep.
pub(crate) fn first_replaced() -> Option<&'static str> {
    let mut names = CHECKED.into_iter().map(|(name, _)| name);
    let replaced = names.find(|name| Module::with_named(name, is_replaced) == Some(true));
    replaced?.to_str().ok()
}
