// SPDX-License-Identifier: GPL-2.0
/* What the tracing core does for itself and does not export. */

#include "kernel/trace/trace.h"

#include "helpers.h"

/* This is a write to the instance's buffer_size_kb. */
int rdma_dfx_resize_instance(struct trace_array *instance, unsigned long bytes)
{
	struct array_buffer *buffer = &instance->array_buffer;
	int error = ring_buffer_resize(buffer->buffer, bytes, RING_BUFFER_ALL_CPUS);
	int cpu;

	for_each_possible_cpu(cpu)
		per_cpu_ptr(buffer->data, cpu)->entries = ring_buffer_size(buffer->buffer, 0);
	return error;
}

u64 rdma_dfx_instance_emptied_at(const struct trace_array *instance)
{
	return READ_ONCE(instance->array_buffer.time_start);
}

struct search {
	const char *name;
	struct tracepoint *found;
};

static void consider(struct tracepoint *tracepoint, void *data)
{
	struct search *search = data;

	if (!strcmp(tracepoint->name, search->name))
		search->found = tracepoint;
}

/* With no module, it looks among the kernel's own. */
struct tracepoint *rdma_dfx_find_tracepoint(const struct module *module, const char *name)
{
	struct search search = { .name = name };

	if (!module)
		for_each_kernel_tracepoint(consider, &search);
	for (unsigned int i = 0; module && i < module->num_tracepoints; i++)
		consider(tracepoint_ptr_deref(&module->tracepoints_ptrs[i]), &search);
	return search.found;
}

void rdma_dfx_synchronize_tracepoints(void)
{
	tracepoint_synchronize_unregister();
}
