// SPDX-License-Identifier: GPL-2.0
/* The controls that tests use; README.md describes them. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "model.h"

static struct dentry *directory;

static int set_fault(const char *line)
{
	static const char * const kinds[] = {
		[FAULT_NONE] = "none",
		[FAULT_ERROR] = "error",
		[FAULT_TIMEOUT] = "timeout",
		[FAULT_STALL] = "stall",
		[FAULT_DEAF] = "deaf",
	};
	u32 count = 1, skip = 0;
	char name[8] = "";
	int fields, kind;
	u8 opcode = 0;

	fields = sscanf(line, "%7s %hhx %u %u", name, &opcode, &count, &skip);
	kind = match_string(kinds, ARRAY_SIZE(kinds), name);
	if (kind < 0 || (kind != FAULT_NONE && kind != FAULT_DEAF && fields < 2))
		return -EINVAL;

	guard(spinlock_irqsave)(&model.lock);
	model.fault = (typeof(model.fault)){ kind, opcode, skip, count };
	return 0;
}

static int raise_event(const char *line)
{
	u32 queue;
	u8 type;

	if (sscanf(line, "%hhx %u", &type, &queue) != 2 || type == HNS_ROCE_EVENT_TYPE_MB)
		return -EINVAL;
	return events_raise(type, queue);
}

static int reset(const char *line)
{
	static const char * const stages[] = {
		[RESET_DOWN] = "down",
		[RESET_BUSY] = "busy",
		[RESET_WIPED] = "wiped",
		[RESET_DONE] = "done",
	};
	int stage = sysfs_match_string(stages, line);

	return stage < 0 ? stage : nic_reset(stage);
}

static ssize_t control_write(struct file *file, const char __user *from, size_t size, loff_t *pos)
{
	int (*control)(const char *line) = file->private_data;
	char line[64] = "";

	if (size >= sizeof(line))
		return -EINVAL;
	if (copy_from_user(line, from, size))
		return -EFAULT;
	return control(line) ?: size;
}

static const struct file_operations control_fops = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.write = control_write,
};

static void show_seen(struct seq_file *file, const u32 *seen, size_t opcodes)
{
	for (size_t opcode = 0; opcode < opcodes; opcode++)
		if (seen[opcode])
			seq_printf(file, "0x%zx %u\n", opcode, seen[opcode]);
}

static int commands_show(struct seq_file *file, void *unused)
{
	show_seen(file, model.commands_seen, ARRAY_SIZE(model.commands_seen));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(commands);

static int mailboxes_show(struct seq_file *file, void *unused)
{
	show_seen(file, model.mailboxes_seen, ARRAY_SIZE(model.mailboxes_seen));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(mailboxes);

#define MEMORY(name) { #name, { model.memory.name, sizeof(model.memory.name) } }

static struct {
	const char *name;
	struct debugfs_blob_wrapper blob;
} memories[] = { MEMORY(qpc), MEMORY(cqc), MEMORY(mpt), MEMORY(srqc), MEMORY(counters) };

int controls_init(void)
{
	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	for (int i = 0; i < ARRAY_SIZE(memories); i++)
		debugfs_create_blob(memories[i].name, 0600, directory, &memories[i].blob);
	debugfs_create_file("fault", 0200, directory, set_fault, &control_fops);
	debugfs_create_file("event", 0200, directory, raise_event, &control_fops);
	debugfs_create_file("reset", 0200, directory, reset, &control_fops);
	debugfs_create_bool("cut", 0600, directory, &model.link_is_cut);
	debugfs_create_u8("sub_status", 0600, directory, &model.sub_status);
	debugfs_create_file("commands", 0400, directory, NULL, &commands_fops);
	debugfs_create_file("mailboxes", 0400, directory, NULL, &mailboxes_fops);
	return PTR_ERR_OR_ZERO(directory);
}

void controls_exit(void)
{
	debugfs_remove(directory);
}
