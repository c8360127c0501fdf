// SPDX-License-Identifier: GPL-2.0

//! The firmware's layouts, as bindgen reads them from the kernel's `mlx5_ifc.h`.
//!
//! That header spends a byte on each bit, so an offset or a size in its structures counts bits.

#[allow(warnings, clippy::all)]
pub mod header {
    include!(env!("MLX5_IFC"));
}

/// A place in a big-endian layout, in bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Field {
    pub offset: usize,
    pub width: usize,
}

/// The size of the member that the closure picks.
pub const fn width<T, M>(_: fn(&T) -> &M) -> usize {
    size_of::<M>()
}

/// `field!(qpc.state)` is that member of `struct mlx5_ifc_qpc_bits`.
macro_rules! field {
    ($layout:ident . $($member:ident).+) => {
        $crate::ifc::Field {
            offset: std::mem::offset_of!($crate::ifc::header::$layout, $($member).+),
            width: $crate::ifc::width(|all: &$crate::ifc::header::$layout| &all.$($member).+),
        }
    };
}

/// `zeroed!(qpc)` is an empty `struct mlx5_ifc_qpc_bits`.
macro_rules! zeroed {
    ($layout:ident) => {
        vec![0u8; size_of::<$crate::ifc::header::$layout>() / 8]
    };
}

/// `set!(bytes, qpc { state: 1 })` sets members of one layout.
macro_rules! set {
    ($bytes:expr, $layout:ident { $($($member:ident).+ : $value:expr),+ $(,)? }) => {{
        $($crate::ifc::Layout::set(&mut $bytes[..], field!($layout.$($member).+), $value as u64);)+
    }};
}

/// Bytes that have a layout.
pub trait Layout {
    fn get64(&self, field: Field) -> u64;
    fn set(&mut self, field: Field, value: u64);
    /// The bytes of a member.
    fn part(&self, field: Field) -> &[u8];
    /// The bytes from a member to the end.
    fn onward(&self, field: Field) -> &[u8];
    /// Copies bytes to where a member begins.
    fn put(&mut self, field: Field, bytes: &[u8]);

    fn get32(&self, field: Field) -> u32 {
        self.get64(field) as u32
    }

    fn has(&self, field: Field) -> bool {
        self.get64(field) != 0
    }

    /// A big-endian number at a byte offset, for the layouts that `mlx5_ifc.h` lacks.
    fn be(&self, at: usize, bytes: usize) -> u64 {
        self.get64(Field {
            offset: at * 8,
            width: bytes * 8,
        })
    }

    fn set_be(&mut self, at: usize, bytes: usize, value: u64) {
        self.set(
            Field {
                offset: at * 8,
                width: bytes * 8,
            },
            value,
        );
    }
}

impl Layout for [u8] {
    fn get64(&self, field: Field) -> u64 {
        let bits = field.offset..field.offset + field.width;
        bits.fold(0, |value, bit| {
            (value << 1) | u64::from((self[bit / 8] >> (7 - bit % 8)) & 1)
        })
    }

    fn set(&mut self, field: Field, mut value: u64) {
        for bit in (field.offset..field.offset + field.width).rev() {
            let shift = 7 - bit % 8;
            self[bit / 8] = self[bit / 8] & !(1 << shift) | ((value as u8 & 1) << shift);
            value >>= 1;
        }
    }

    fn part(&self, field: Field) -> &[u8] {
        &self.onward(field)[..field.width / 8]
    }

    fn onward(&self, field: Field) -> &[u8] {
        &self[field.offset / 8..]
    }

    fn put(&mut self, field: Field, bytes: &[u8]) {
        self[field.offset / 8..][..bytes.len()].copy_from_slice(bytes);
    }
}
