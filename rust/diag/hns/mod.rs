// SPDX-License-Identifier: GPL-2.0

//! The contexts that hip08 and hip09 keep for their objects, and the entries of their rings.

pub mod decode;
pub mod entries;
mod layout;
pub mod unpolled;
