// SPDX-License-Identifier: GPL-2.0

//! The server's side of vfio-user, as far as QEMU uses it.

use std::fs::File;
use std::io::{self, IoSliceMut, Read, Write};
use std::os::unix::net::UnixStream;

use memmap2::MmapOptions;
use rustix::net::{recvmsg, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};

use crate::nic::Nic;
use crate::pci;

const VERSION: u64 = 1;
const DMA_MAP: u64 = 2;
const DMA_UNMAP: u64 = 3;
const DEVICE_INFO: u64 = 4;
const REGION_INFO: u64 = 5;
const IRQ_INFO: u64 = 7;
const SET_IRQS: u64 = 8;
const REGION_READ: u64 = 9;
const REGION_WRITE: u64 = 10;
const NO_REPLY: u64 = 0x10;
const MSIX: u64 = 2;
const PCI_ERROR: u64 = 3;

fn le(bytes: &[u8], at: usize, length: usize) -> u64 {
    bytes[at..at + length]
        .iter()
        .rfold(0, |value, byte| (value << 8) | u64::from(*byte))
}

fn words(values: &[u64]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| (*value as u32).to_le_bytes())
        .collect()
}

/// Answers one message. It fails once QEMU has gone.
pub fn serve(mut socket: &UnixStream, nic: &mut Nic) -> io::Result<()> {
    let (mut header, mut space) = ([0; 16], [0; rustix::cmsg_space!(ScmRights(16))]);
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let buffers = &mut [IoSliceMut::new(&mut header)];
    let received = recvmsg(socket, buffers, &mut ancillary, RecvFlags::empty())?.bytes;
    socket.read_exact(&mut header[received..])?;
    let mut files = Vec::new();
    for message in ancillary.drain() {
        if let RecvAncillaryMessage::ScmRights(descriptors) = message {
            files.extend(descriptors.map(File::from));
        }
    }
    let mut body = vec![0; le(&header, 4, 4) as usize - header.len()];
    socket.read_exact(&mut body)?;

    let answer = answer(nic, le(&header, 2, 2), &body, files)?;
    if le(&header, 8, 4) & NO_REPLY != 0 {
        return Ok(());
    }
    let header = words(&[le(&header, 0, 4), 16 + answer.len() as u64, 1, 0]);
    socket.write_all(&[header, answer].concat())
}

fn answer(nic: &mut Nic, command: u64, body: &[u8], files: Vec<File>) -> io::Result<Vec<u8>> {
    let word = |index: usize| le(body, index * 4, 4);
    let long = |index: usize| le(body, index * 8, 8);
    Ok(match command {
        VERSION => b"\0\0\0\0{\"capabilities\": {\"max_msg_fds\": 8}}\0".to_vec(),
        DMA_MAP => {
            // A range without a file is a ROM, which no DMA reaches.
            if let Some(file) = files.first() {
                let mapping = MmapOptions::new()
                    .offset(long(1))
                    .len(long(3) as usize)
                    .map_raw(file);
                nic.memory.0.insert(long(2), mapping?);
            }
            Vec::new()
        }
        DMA_UNMAP => {
            nic.memory
                .0
                .retain(|start, _| start.wrapping_sub(long(1)) >= long(2));
            body.to_vec()
        }
        // A PCI device, with VFIO's usual nine regions and five kinds of interrupt.
        DEVICE_INFO => words(&[16, 2, 9, 5]),
        REGION_INFO => {
            // No region can be mapped, or its doorbells would go unseen.
            let size = pci::region_size(word(2));
            words(&[32, if size == 0 { 0 } else { 3 }, word(2), 0, size, 0, 0, 0])
        }
        IRQ_INFO => {
            let count = match word(2) {
                MSIX => pci::VECTORS,
                // QEMU warns of a device that cannot report a PCI error.
                kind => u64::from(kind == PCI_ERROR),
            };
            words(&[16, 1, word(2), count])
        }
        SET_IRQS => {
            if word(2) == MSIX {
                let vectors = word(3)..word(3) + word(4);
                nic.vectors
                    .retain(|vector, _| !vectors.is_empty() && !vectors.contains(vector));
                nic.vectors.extend(vectors.zip(files));
            }
            Vec::new()
        }
        REGION_READ => [body, &nic.read(word(2), long(0) as usize, word(3) as usize)].concat(),
        REGION_WRITE => {
            nic.write(word(2), long(0) as usize, &body[16..]);
            body[..16].to_vec()
        }
        _ => panic!("vfio-user command {command} is not modelled"),
    })
}
