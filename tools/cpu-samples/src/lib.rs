// SPDX-License-Identifier: GPL-2.0

//! Where a thread runs in user space, by the kernel's perf events.
//!
//! A timer notes the thread's instruction pointer. Unlike ptrace, that never stops the thread, and
//! it reads nothing of its memory.

use std::{
    io,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
    ptr::{self, NonNull},
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

/// `struct perf_event_attr` at its first size, which every kernel takes.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    unused: [u64; 2],
}

const TYPE_SOFTWARE: u32 = 1;
const COUNT_TASK_CLOCK: u64 = 1;
const SAMPLE_IP: u64 = 1;
const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 0b110_0000;
const FLAG_FD_CLOEXEC: libc::c_ulong = 8;
const RECORD_SAMPLE: u32 = 9;

/// Where the first page of the mapping has `data_head`.
const HEAD_OFFSET: usize = 1024;

/// This holds 4,096 samples. The kernel drops any further ones.
const RING_BYTES: usize = 64 << 10;

/// Samples one thread until it is dropped.
pub struct Sampler {
    /// A page of control, and then the ring.
    mapping: NonNull<u8>,
    page: usize,
    ring: usize,
}

impl Sampler {
    /// Takes a sample after each `period` of the thread's CPU time, if it is in user space then.
    pub fn start(tid: u32, period: Duration) -> io::Result<Self> {
        let attributes = Attributes {
            kind: TYPE_SOFTWARE,
            size: size_of::<Attributes>() as u32,
            config: COUNT_TASK_CLOCK,
            sample_period: period.as_nanos() as u64,
            sample_type: SAMPLE_IP,
            flags: EXCLUDE_KERNEL_AND_HYPERVISOR,
            ..Attributes::default()
        };
        let (tid, none) = (libc::c_long::from(tid as i32), -1 as libc::c_long);
        // SAFETY: The kernel reads `size` bytes of the attributes, and writes to them only if that
        // size is one that it does not know.
        let fd = unsafe {
            let attributes = &raw const attributes;
            libc::syscall(
                libc::SYS_perf_event_open,
                attributes,
                tid,
                none,
                none,
                FLAG_FD_CLOEXEC,
            )
        };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: The call has made this descriptor, and nothing else has it.
        let event = unsafe { OwnedFd::from_raw_fd(fd as i32) };
        // SAFETY: This takes no pointer.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let ring = RING_BYTES.max(page);
        // The mapping keeps the event alive. As it is writable, the kernel writes only up to
        // `data_tail`, which stays 0, and so never overwrites a record.
        // SAFETY: The kernel picks the address, so no memory of ours is replaced.
        let mapping = unsafe {
            let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, event.as_raw_fd());
            libc::mmap(
                ptr::null_mut(),
                page + ring,
                access,
                libc::MAP_SHARED,
                fd,
                0,
            )
        };
        let mapping = NonNull::new(mapping.cast()).filter(|_| mapping != libc::MAP_FAILED);
        Ok(Self {
            mapping: mapping.ok_or_else(io::Error::last_os_error)?,
            page,
            ring,
        })
    }

    /// The instruction pointers so far.
    pub fn addresses(&self) -> Vec<u64> {
        // SAFETY: `data_head` is an aligned word of the first page, which lives as long as `self`.
        let head = unsafe { AtomicU64::from_ptr(self.mapping.add(HEAD_OFFSET).cast().as_ptr()) };
        let written = (head.load(Ordering::Acquire) as usize).min(self.ring);
        // SAFETY: These bytes lie in the ring, and the kernel has finished with all before the head.
        let mut rest =
            unsafe { std::slice::from_raw_parts(self.mapping.add(self.page).as_ptr(), written) };
        let mut addresses = Vec::new();
        while let Some((&[a, b, c, d, _, _, e, f], body)) = rest.split_first_chunk() {
            if u32::from_ne_bytes([a, b, c, d]) == RECORD_SAMPLE {
                addresses.extend(body.first_chunk().copied().map(u64::from_ne_bytes));
            }
            let size = usize::from(u16::from_ne_bytes([e, f])).max(8);
            rest = rest.get(size..).unwrap_or_default();
        }
        addresses
    }
}

// SAFETY: The mapping belongs to the process, and not to the thread that has made it.
unsafe impl Send for Sampler {}

impl Drop for Sampler {
    fn drop(&mut self) {
        // SAFETY: This is the whole of our mapping, and nothing borrows from it any longer.
        unsafe { libc::munmap(self.mapping.as_ptr().cast(), self.page + self.ring) };
    }
}
