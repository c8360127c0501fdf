// SPDX-License-Identifier: GPL-2.0
/* Inline functions and macros, which bindgen cannot give to Rust. */

#include <linux/elf.h>
#include <linux/skbuff.h>

#include "net/netlink/af_netlink.h"

#include "helpers.h"

/* Rust's module! has no key for this. */
MODULE_VERSION("0.1.0");

void notrace rdma_dfx_ftrace_entry(unsigned long ip, unsigned long parent_ip,
				   struct ftrace_ops *ops, struct ftrace_regs *fregs)
{
	struct rdma_dfx_probes *probes = container_of(ops, struct rdma_dfx_probes, ops);

	preempt_disable_notrace();
	probes->dispatch(ip, ftrace_regs_get_argument(fregs, 0), probes, fregs,
			 ftrace_regs_get_argument(fregs, 1));
	preempt_enable_notrace();
}

unsigned long rdma_dfx_ftrace_third_argument(struct ftrace_regs *fregs)
{
	return ftrace_regs_get_argument(fregs, 2);
}

/*
 * The loader puts a module's notes among its read-only data, and keeps their
 * address to itself. The search crosses KASAN's red zones, which Rust cannot.
 */
const u8 *__no_sanitize_address rdma_dfx_build_id(const struct module *module)
{
	const struct module_memory *rodata = &module->mem[MOD_RODATA];
	const size_t size = sizeof(struct elf_note) + sizeof("GNU") + RDMA_DFX_BUILD_ID_SIZE;

	for (size_t offset = 0; offset + size <= rodata->size; offset += sizeof(u32)) {
		const struct elf_note *note = rodata->base + offset;
		const u8 *name = (const u8 *)(note + 1);

		if (note->n_namesz == sizeof("GNU") && note->n_descsz == RDMA_DFX_BUILD_ID_SIZE &&
		    name[0] == 'G' && name[1] == 'N' && name[2] == 'U')
			return name + sizeof("GNU");
	}
	return NULL;
}

unsigned long rdma_dfx_spin_lock_irqsave(spinlock_t *lock)
{
	unsigned long flags;

	spin_lock_irqsave(lock, flags);
	return flags;
}

bool rdma_dfx_spin_trylock_irqsave(spinlock_t *lock, unsigned long *flags)
{
	return spin_trylock_irqsave(lock, *flags);
}

void rdma_dfx_spin_unlock_irqrestore(spinlock_t *lock, unsigned long flags)
{
	spin_unlock_irqrestore(lock, flags);
}

u32 rdma_dfx_start_port(const struct ib_device *device)
{
	return rdma_start_port(device);
}

pid_t rdma_dfx_task_tgid_vnr(struct task_struct *task)
{
	return task_tgid_vnr(task);
}

u8 *rdma_dfx_skb_tail_pointer(const struct sk_buff *skb)
{
	return skb_tail_pointer(skb);
}

int rdma_dfx_skb_tailroom(const struct sk_buff *skb)
{
	return skb_tailroom(skb);
}

struct sk_buff *rdma_dfx_skb_peek(const struct sk_buff_head *list)
{
	return skb_peek(list);
}

/* Only the reply to a dump belongs to a socket while it is being filled. */
struct netlink_callback *rdma_dfx_dump_of(const struct sk_buff *reply)
{
	return reply->sk ? &nlk_sk(reply->sk)->cb : NULL;
}

u8 rdma_dfx_nlmsg_u8_default(const struct nlmsghdr *nlh, int type, u8 fallback)
{
	const struct nlattr *attr = nlmsg_find_attr(nlh, 0, type);

	return attr && nla_len(attr) ? nla_get_u8(attr) : fallback;
}
