// SPDX-License-Identifier: GPL-2.0
/* The module: chooses the chip and starts the parts. */
#include <linux/module.h>

#include "model.h"

static char *chip = "hip08";
module_param(chip, charp, 0444);
MODULE_PARM_DESC(chip, "hip08 or hip09");

struct model model;

static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ function_init, function_exit },
	{ engine_init, engine_exit },
	{ hooks_init, hooks_exit },
	{ nic_init, nic_exit },
	{ controls_init, controls_exit },
};

static void stop_parts(unsigned int started)
{
	while (started--)
		parts[started].exit();
}

static int __init model_init(void)
{
	if (!strcmp(chip, "hip08")) {
		model.revision = PCI_REVISION_ID_HIP08;
	} else if (!strcmp(chip, "hip09")) {
		model.revision = PCI_REVISION_ID_HIP09;
	} else {
		pr_err("hip08_model: chip is hip08 or hip09, not '%s'\n", chip);
		return -EINVAL;
	}
	spin_lock_init(&model.lock);

	for (unsigned int i = 0; i < ARRAY_SIZE(parts); i++) {
		int err = parts[i].init();

		if (err) {
			stop_parts(i);
			return err;
		}
	}
	return 0;
}

static void __exit model_exit(void)
{
	stop_parts(ARRAY_SIZE(parts));
}

module_init(model_init);
module_exit(model_exit);
MODULE_DESCRIPTION("Test model of the hip08 and hip09 RoCE engine");
MODULE_LICENSE("GPL");
