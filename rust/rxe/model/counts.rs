// SPDX-License-Identifier: GPL-2.0

//! What is counted for each QP.

use core::ffi::CStr;

macro_rules! counts {
    ($($name:ident)+) => {
        #[derive(Clone, Copy, Debug, Default)]
        #[repr(C)]
        pub(crate) struct Counts<T> {
            $(pub(crate) $name: T,)+
        }

        impl Counts<u64> {
            /// Adds what `value` reads from each of `other`.
            pub(crate) fn add<T>(&mut self, other: &Counts<T>, value: impl Fn(&T) -> u64) {
                $(self.$name = self.$name.wrapping_add(value(&other.$name));)+
            }
        }
    };
}

// The errors here are those other than flushes.
counts! {
    retrans_pkts ack_timeouts rnr_naks_rcvd rnr_naks_sent seq_naks_rcvd seq_naks_sent
    send_errors send_flushes receive_errors receive_flushes
    tx_pkts tx_bytes rx_pkts rx_bytes
}

macro_rules! names {
    ($($name:literal)+) => {
        /// The names of [`Counts::shown`] as attributes.
        pub(crate) const ATTRIBUTES: [&CStr; 11] = [$(c_string(concat!($name, "\0"))),+];
        /// Their names in a counter set.
        pub(crate) const IN_SETS: [&CStr; 11] = [$(c_string(concat!("qp_", $name, "\0"))),+];
    };
}

const fn c_string(text: &str) -> &CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(string) => string,
        Err(_) => c"",
    }
}

names! {
    "tx_pkts" "tx_bytes" "rx_pkts" "rx_bytes" "retrans_pkts"
    "rnr_naks_rcvd" "rnr_naks_sent" "seq_naks_rcvd" "seq_naks_sent" "error_cqes" "flushed_cqes"
}

impl Counts<u64> {
    /// The counts that users see for a QP, in the order of the raw record.
    pub(crate) fn shown(&self) -> [u64; 11] {
        [
            self.tx_pkts,
            self.tx_bytes,
            self.rx_pkts,
            self.rx_bytes,
            self.retrans_pkts,
            self.rnr_naks_rcvd,
            self.rnr_naks_sent,
            self.seq_naks_rcvd,
            self.seq_naks_sent,
            self.send_errors.wrapping_add(self.receive_errors),
            self.send_flushes.wrapping_add(self.receive_flushes),
        ]
    }
}
