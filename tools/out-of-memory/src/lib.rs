// SPDX-License-Identifier: GPL-2.0

//! Rust aborts when an allocation fails, as under `ulimit -v`. With this crate, the program ends
//! as after any other error: with one line that names the file, and status 2.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    io::{self, Write},
    sync::Mutex,
};

/// The line is made beforehand, as nothing can be allocated when it is needed.
static MESSAGE: Mutex<Option<String>> = Mutex::new(None);

static ENDING: Mutex<()> = Mutex::new(());

/// Names what the program works on from now on. The name must be fit for a terminal.
pub fn blame(name: impl std::fmt::Display) {
    let line = format!("rdma-dfx: {name}: out of memory\n");
    if let Ok(mut message) = MESSAGE.lock() {
        *message = Some(line);
    }
}

fn or_exit(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        // A second thread that fails waits here for the end, so that there is one line.
        let _ending = ENDING.lock();
        let message = MESSAGE.try_lock();
        let line = message.as_ref().ok().and_then(|line| line.as_deref());
        let _ = io::stderr().write_all(line.unwrap_or("rdma-dfx: out of memory\n").as_bytes());
        // Unlike `process::exit`, this runs no code that might allocate.
        signal_hook::low_level::exit(2);
    }
    memory
}

struct Allocator;

// SAFETY: Each call goes to `System` as it came, and returns what that returns. Nothing unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller keeps the contract of `alloc`.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: The caller keeps the contract of `realloc`, and `memory` came from `System`.
        or_exit(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: The caller keeps the contract of `dealloc`, and `memory` came from `System`.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;
