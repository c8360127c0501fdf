// SPDX-License-Identifier: GPL-2.0
/*
 * The registers are plain memory, so a write to them tells the model nothing,
 * and the driver waits only 30 ms for an answer. The model runs instead inside
 * the tracepoints that the driver passes on its way to the hardware.
 */
#include <linux/module.h>
#include <linux/tracepoint.h>

#include "model.h"

static const struct {
	const char *tracepoint;
	void *probe;
} hooks[] = {
	{ "hns_cmdq_req", cmdq_request },
	{ "hns_cmdq_resp", cmdq_response },
	{ "hns_sq_wqe", engine_send_posted },
};

static void *probe_for(const struct tracepoint *tracepoint)
{
	for (int i = 0; i < ARRAY_SIZE(hooks); i++)
		if (!strcmp(tracepoint->name, hooks[i].tracepoint))
			return hooks[i].probe;
	return NULL;
}

static int module_changed(struct notifier_block *block, unsigned long state, void *data)
{
	const struct module *module = ((struct tp_module *)data)->mod;

	for (unsigned int i = 0; i < module->num_tracepoints; i++) {
		struct tracepoint *tracepoint = tracepoint_ptr_deref(&module->tracepoints_ptrs[i]);
		void *probe = probe_for(tracepoint);

		if (probe && state == MODULE_STATE_COMING)
			WARN_ON(tracepoint_probe_register(tracepoint, probe, NULL));
		else if (probe && state == MODULE_STATE_GOING)
			WARN_ON(tracepoint_probe_unregister(tracepoint, probe, NULL));
	}
	return NOTIFY_OK;
}

static struct notifier_block notifier = { .notifier_call = module_changed };

int hooks_init(void)
{
	return register_tracepoint_module_notifier(&notifier);
}

void hooks_exit(void)
{
	unregister_tracepoint_module_notifier(&notifier);
	tracepoint_synchronize_unregister();
}
