// SPDX-License-Identifier: GPL-2.0

//! The functions that we probe for mlx5. None of them is on the data path.

use kernel::prelude::*;

use super::{
    access::qp::address_around,
    state::{Mlx5Backend, QPS},
};
use crate::base::{clock::Tick, live::Live};
use crate::diag::mlx5::{completion::Syndromes, context::QpContext};
use crate::features::monitor::Monitor;
use crate::probe::{
    on_entry::{probe_list, Function},
    on_return::{End, ReturnProbe, Succeeded},
};
use crate::sys;
use crate::tables::qp_events::QpEvent;

/// The name of the driver's module.
pub(super) const MODULE: &str = "mlx5_ib";

probe_list! {
    /// The core's handlers of a QP's asynchronous events.
    pub(super) struct AllProbes(QpEvent<Monitor<Mlx5Backend>, false>, QpEvent<Monitor<Mlx5Backend>, true>);
}

/// The driver's one way to QUERY_QP, whose arguments are (device, `mlx5_core_qp`, answer, …).
pub(super) const RETURN_PROBES: &[ReturnProbe] = &[ReturnProbe {
    function: Function::new(
        MODULE,
        cfg!(CONFIG_MLX5_INFINIBAND = "y"),
        "mlx5_core_qp_query",
    ),
    begin: |_| Some(0),
    end: End::Succeeded(keep_answer),
}];

/// # Safety
///
/// It must be a call of `mlx5_core_qp_query`.
unsafe fn keep_answer(call: Succeeded<'_>) -> Result {
    static_assert!(QpContext::ANSWER_SIZE <= sys::RDMA_DFX_MLX5_ANSWER_SIZE as usize);

    let [_, core_qp, answer] = call.arguments;
    if let Some(watch) = QPS.get(address_around(core_qp), call.rcu) {
        // SAFETY: Both callers pass a zeroed buffer for a whole answer, and have not run again.
        let answer = unsafe { Live::new(answer as *const [u8; QpContext::ANSWER_SIZE]) }.get();
        let mut learnt = watch.tracking.learnt.lock();
        learnt.context = QpContext::in_answer(&answer).map(|context| (context, Tick::now()));
        learnt.syndromes = Syndromes::in_answer(&answer).or(learnt.syndromes);
    }
    Ok(())
}
