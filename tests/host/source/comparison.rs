// SPDX-License-Identifier: GPL-2.0

//! Prints 1, or 0 if rustc's `SimplifyComparisonIntegral` has lost the second store.

use std::hint::black_box;

fn replace(flag: &mut u8, value: bool) -> bool {
    core::mem::replace(flag, value.into()) == 1
}

fn peek(flag: &mut u8) -> bool {
    let value = replace(flag, false);
    replace(flag, value);
    value
}

#[inline(never)]
fn look(flag: &mut u8) {
    if !peek(flag) {
        black_box(());
    }
}

fn main() {
    let mut flag = 1;
    look(black_box(&mut flag));
    println!("{flag}");
}
