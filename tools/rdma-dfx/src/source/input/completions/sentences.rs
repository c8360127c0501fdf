// SPDX-License-Identifier: GPL-2.0

//! The error completions that UCX, NCCL and mlx5_ib tell in words.
//!
//! Each function takes the text before its mark and the text from there on, and adds to `known`.

use std::net::IpAddr;

use super::{
    super::{pattern, Pattern},
    printed::{status_of_text, Printed},
};
use crate::model::device::gid_of;
use diag::{mlx5::completion::Queue, verbs::WrOpcode, words::Word};

/// The first group of a pattern, if the text has that.
pub(super) fn group<'a>(pattern: &Pattern, text: &'a str) -> Option<&'a str> {
    Some(pattern.captures(text)?.get(1)?.as_str())
}

/// Likewise as a number, which is in hex if it begins with `0x`.
pub(super) fn number<T: TryFrom<u64>>(pattern: &Pattern, text: &str) -> Option<T> {
    let digits = group(pattern, text)?;
    let (digits, base) = digits
        .strip_prefix("0x")
        .map_or((digits, 10), |it| (it, 16));
    u64::from_str_radix(digits, base).ok()?.try_into().ok()
}

const NUMBER: &str = r"(0x[[:xdigit:]]+|[0-9]+)";

/// The name of a host or a device.
pub(super) const NAME: &str = r"([[:word:].-]{1,64})";

/// Adds the `host:pid:` with which UCX and NCCL begin a line.
pub(super) fn with_process(before: &str, known: Printed) -> Printed {
    static PROCESS: Pattern =
        pattern!(r"\[{NAME}:([0-9]+) *:[ 0-9a-z:]*\]|{NAME}:([0-9]+):[0-9]+ \[[0-9]+\]");
    let Some(process) = PROCESS.captures_iter(before).last() else {
        return known;
    };
    let (_, [host, pid]) = process.extract();
    Printed {
        host: Some(host.into()),
        pid: pid.parse().ok(),
        ..known
    }
}

/// The verbs' name for an operation that UCX has another for.
fn ucx_opcode(name: &str) -> String {
    let opcode = match name {
        "SEND_IMM" => WrOpcode::SendWithImmediate,
        "RDMA_WRITE_IMM" => WrOpcode::WriteWithImmediate,
        "CSWAP" | "COMPARE_SWAP" | "ATOMIC_CS" => WrOpcode::CompareAndSwap,
        "FETCH_ADD" | "ATOMIC_FA" => WrOpcode::FetchAndAdd,
        _ => return name.into(),
    };
    opcode.word().into()
}

/// UCX's `… on mlx5_0:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)`. Before 1.6, the line has the QP too.
pub(super) fn ucx_syndromes(before: &str, text: &str, known: Printed) -> Printed {
    static SYNDROME: Pattern = pattern!(r"synd {NUMBER}");
    static VENDOR: Pattern = pattern!(r"vend {NUMBER}");
    static DEVICE: Pattern = pattern!(r" on {NAME}:[0-9]+[/ ]");
    static QPN: Pattern = pattern!(r"Error on (?:\S+ )?QP {NUMBER}");
    static OPCODE: Pattern = pattern!(r"^[^)]*\) opcode ([A-Z_]{{1,32}})");

    let opcode = group(&OPCODE, text).map(ucx_opcode);
    Printed {
        printed_by: Some("UCX"),
        device: group(&DEVICE, before).map(String::from),
        qpn: number(&QPN, before),
        vendor_syndrome: number(&VENDOR, text),
        queue: opcode.as_ref().map(|_| Queue::Send),
        opcode,
        ..known.with_syndrome(number(&SYNDROME, text))
    }
}

/// The line after that: `RC QP 0x169 wqe[3]: SEND s-- [inl len 10] [rqpn 0x169 dlid=12 …]`.
pub(super) fn ucx_request(text: &str, known: Printed) -> Printed {
    static QPN: Pattern = pattern!(r"QP {NUMBER}");
    static OPCODE: Pattern = pattern!(r"^[^:]*: ([A-Z_]{{1,32}})(?: |$)");
    static LENGTH: Pattern = pattern!(r"(?: len|byte_count) ([0-9]+)");
    static PEER_QPN: Pattern = pattern!(r"rqpn {NUMBER}");
    static LID: Pattern = pattern!(r"[rd]lid[ =]([0-9]+)");
    static GID: Pattern = pattern!(r"dgid[ =]([[:xdigit:]:.]+)");

    let (queue, opcode) = match group(&OPCODE, text) {
        _ if text.starts_with("SRQ") => (Some(Queue::Receive), Some(WrOpcode::Receive.word())),
        opcode => (opcode.map(|_| Queue::Send), opcode),
    };
    let lengths = LENGTH.captures_iter(text);
    let lengths = lengths.filter_map(|length| length[1].parse::<u32>().ok());
    Printed {
        qpn: number(&QPN, text),
        queue,
        opcode: opcode.map(ucx_opcode),
        len: lengths.map(u64::from).reduce(u64::saturating_add),
        peer: group(&GID, text).and_then(|gid| gid.parse().ok()),
        peer_lid: number(&LID, text).filter(|&lid| lid != 0),
        peer_qpn: number(&PEER_QPN, text),
        ..known
    }
}

/// What UCX prints if it goes through libibverbs: `send completion with error: TEXT qpn 0x…`.
pub(super) fn ucx_status(text: &str, known: Printed) -> Option<Printed> {
    static STATUS: Pattern = pattern!(r"^[^:]*: (.*)");
    static QPN: Pattern = pattern!(r"qpn? {NUMBER}");
    static VENDOR: Pattern = pattern!(r"(?:vendor_err|syndrome) {NUMBER}");

    Some(Printed {
        printed_by: Some("UCX"),
        status: Some(status_of_text(group(&STATUS, text)?)?),
        qpn: number(&QPN, text),
        vendor_syndrome: number(&VENDOR, text),
        queue: Some(Queue::Send),
        ..known
    })
}

/// NCCL's `Got completion from peer … with status=12 … vendor err 129 (Recv)`, which names no QP.
///
/// Its opcode and length are whatever was in memory, as the verbs leave both unset on an error.
pub(super) fn nccl(text: &str, known: Printed) -> Option<Printed> {
    static STATUS: Pattern = pattern!(r"with (?:error |status=)(?:[A-Z_]+\()?([0-9]+)");
    static VENDOR: Pattern = pattern!(r"vendor[ _]err[ =]([0-9]+)");
    static DEVICE: Pattern = pattern!(r" hca {NAME}");
    static GID: Pattern = pattern!(r"remoteGids? ?([[:xdigit:]:.]+)");
    static PEER: Pattern = pattern!(r"from peer ([[:xdigit:]:.]+)[<%]");

    let status = number(&STATUS, text)?;
    let address = |pattern| group(pattern, text)?.parse::<IpAddr>().ok();
    // A receive of NCCL's sends a message too, so only a length error is known to be a receive's.
    let is_receive = status == 1 && (text.contains("(Recv)") || text.contains("=Recv"));
    Some(Printed {
        printed_by: Some("NCCL"),
        device: group(&DEVICE, text).map(String::from),
        status: Some(status),
        vendor_syndrome: number(&VENDOR, text),
        queue: is_receive.then_some(Queue::Receive),
        peer: address(&GID).or(address(&PEER)).map(gid_of),
        ..known
    })
}

/// mlx5_ib's `mlx5_0/1: QP 139 error: TEXT (VENDOR TYPE HW)`, after a fatal event.
///
/// The driver takes the syndrome for a status, so TEXT is that of the status with the same number.
pub(super) fn qp_event(text: &str, known: Printed) -> Printed {
    static DEVICE: Pattern = pattern!(r"^{NAME}/");
    static QPN: Pattern = pattern!(r"QP {NUMBER}");
    static STATUS: Pattern = pattern!(r"error: (.*)");
    static VENDOR: Pattern = pattern!(r"\({NUMBER}");

    let syndrome = group(&STATUS, text).and_then(status_of_text);
    Printed {
        printed_by: Some("mlx5_ib"),
        device: group(&DEVICE, text).map(String::from),
        qpn: number(&QPN, text),
        vendor_syndrome: number(&VENDOR, text),
        is_of_event: true,
        ..known.with_syndrome(syndrome)
    }
}
