// SPDX-License-Identifier: GPL-2.0

#define CREATE_TRACE_POINTS
#define CREATE_RUST_TRACE_POINTS
#include <trace/events/rdma_dfx.h>

#include "helpers.h"

/*
 * These write an event to one instance, as its probe does. If someone has
 * enabled the event there, that probe has already run.
 */
void rdma_dfx_keep_fault(struct trace_event_file *file, s64 time, u32 pid, u32 qpn, u32 peer_qpn,
			 const char *const *text)
{
	if (!test_bit(EVENT_FILE_FL_ENABLED_BIT, &file->flags))
		trace_event_raw_event_dfx_fault(file, time, pid, qpn, peer_qpn, text);
}

void rdma_dfx_keep_suppressed(struct trace_event_file *file, s64 time, u64 faults)
{
	if (!test_bit(EVENT_FILE_FL_ENABLED_BIT, &file->flags))
		trace_event_raw_event_dfx_suppressed(file, time, faults);
}
