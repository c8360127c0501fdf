// SPDX-License-Identifier: GPL-2.0

//! The kinds of fault, and what can happen to a device.

use diag::fault::{DeviceTrouble, FaultKind};

use crate::{Entry, Explain, Situation, Transport, ENLARGE_CQ, SEE_DRIVERS_LOG};

const SEE_CAUSE: &str = "Look up the fault's detail, or else its cause.";

impl Explain for FaultKind {
    fn explain(self, _: Situation) -> Entry {
        match self {
            Self::QpFailed => Entry::new(
                "a QP went into the error state, and its program had not asked for that",
                SEE_CAUSE,
            )
            .note("The cause is [why it failed](#why-a-qp-failed)."),
            Self::QpAbandoned => Entry::new(
                "a QP was closed after its sends had been held up for a second or more",
                SEE_CAUSE,
            )
            .note("The cause is [what it waited for](#what-a-qp-waits-for)."),
            Self::VerbRefused => Entry::new("the kernel refused a call", SEE_CAUSE)
                .note("The cause is the verb, and the detail [the reason](#refused-verbs)."),
            Self::CmFailed => Entry::new("a connection could not be made, or was cut", SEE_CAUSE)
                .note(
                "The cause is rdma_cm's event, and the detail [the reason](#failed-connections).",
            ),
            Self::CqOverflow => Entry::new(
                "a completion queue was full, and completions were lost",
                ENLARGE_CQ,
            )
            .note("`info` has its `id`, and its size `cqe`."),
            Self::Device => Entry::new("a device or its port failed", SEE_CAUSE)
                .note("The cause is [what happened to it](#devices)."),
            Self::CqError => Entry::new(
                "the driver reported an error on a completion queue, most likely an overflow",
                ENLARGE_CQ,
            )
            .note("`info` has its `id`, and its size `cqe`."),
        }
    }
}

impl Explain for DeviceTrouble {
    fn explain(self, situation: Situation) -> Entry {
        match self {
            Self::PortDown => Entry::new(
                "the port's link went down",
                match situation.transport {
                    Some(Transport::Roce) => {
                        "Check `ip link`, the cable and the switch. On rxe, then delete the RDMA \
                         link and add it again."
                    }
                    Some(Transport::Iwarp) => "Check `ip link`, the cable and the switch.",
                    Some(Transport::InfiniBand) => {
                        "Check `ibstat`, the cable, the switch and the subnet manager."
                    }
                    None => "Check `rdma link`, the cable and the switch.",
                },
            )
            .note("`info` has the `port`."),
            Self::Fatal => Entry::new("the driver reported a fatal error", SEE_DRIVERS_LOG)
                .note("rxe and hns never do."),
        }
    }
}
