// SPDX-License-Identifier: GPL-2.0

//! The contexts that hip08 and hip09 keep for their objects.

pub(crate) mod decode;
mod layout;
