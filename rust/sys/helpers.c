// SPDX-License-Identifier: GPL-2.0
/* Inline functions and macros, which bindgen cannot give to Rust. */

#include <linux/backing-dev.h>
#include <linux/elf.h>
#include <linux/skbuff.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <rdma/ib_cache.h>
#include <trace/events/skb.h>

#include "net/netlink/af_netlink.h"

#include "helpers.h"

/* Rust's module! has no key for this. */
MODULE_VERSION("0.1.0");

void notrace rdma_dfx_ftrace_entry(unsigned long ip, unsigned long parent_ip,
				   struct ftrace_ops *ops, struct ftrace_regs *fregs)
{
	struct rdma_dfx_probes *probes = container_of(ops, struct rdma_dfx_probes, ops);

	preempt_disable_notrace();
	probes->dispatch(ip, parent_ip, probes, fregs, ftrace_regs_get_argument(fregs, 0),
			 ftrace_regs_get_argument(fregs, 1));
	preempt_enable_notrace();
}

unsigned long rdma_dfx_ftrace_third_argument(struct ftrace_regs *fregs)
{
	return ftrace_regs_get_argument(fregs, 2);
}

static bool is_our_code(unsigned long address)
{
	return within_module_mem_type(address, THIS_MODULE, MOD_TEXT);
}

bool rdma_dfx_is_our_call(unsigned long parent_ip, struct ftrace_regs *fregs)
{
#ifndef CONFIG_KPROBES_ON_FTRACE
	struct kretprobe_instance *taken;

	/*
	 * On arm64 a kretprobe runs before ftrace, which then sees its trampoline
	 * as the caller. This call's instances have the real one, and come first.
	 */
	llist_for_each_entry(taken, current->kretprobe_instances.first, llist) {
		if ((unsigned long)taken->fp != ftrace_regs_get_frame_pointer(fregs))
			break;
		if (is_our_code((unsigned long)taken->ret_addr))
			return true;
	}
#endif
	return is_our_code(parent_ip);
}

void rdma_dfx_ftrace_divert(struct ftrace_regs *fregs, unsigned long function)
{
	ftrace_regs_set_instruction_pointer(fregs, function);
}

/*
 * Where an indirect call must enter a function, or 0 if none may. On x86 a
 * kprobe's address is past the landing pad.
 */
unsigned long rdma_dfx_function_start(unsigned long probed)
{
#ifdef CONFIG_X86_KERNEL_IBT
	unsigned long pad = probed - ENDBR_INSN_SIZE;
	u32 code;

	/* The function's module may have gone since it was found. */
	return !get_kernel_nofault(code, (u32 *)pad) && code == gen_endbr() ? pad : 0;
#else
	return probed;
#endif
}

static void on_kfree_skb(void *listener, struct sk_buff *skb, void *location,
			 enum skb_drop_reason reason, const struct sock *rx_sk)
{
	((rdma_dfx_skb_listener)listener)(in_softirq(), skb);
}

int rdma_dfx_listen_to_kfree_skb(rdma_dfx_skb_listener listener)
{
	return register_trace_kfree_skb(on_kfree_skb, listener);
}

void rdma_dfx_stop_listening_to_kfree_skb(rdma_dfx_skb_listener listener)
{
	unregister_trace_kfree_skb(on_kfree_skb, listener);
	tracepoint_synchronize_unregister();
}

void rdma_dfx_regs_arguments(struct pt_regs *regs, unsigned long arguments[3])
{
	arguments[0] = regs_get_kernel_argument(regs, 0);
	arguments[1] = regs_get_kernel_argument(regs, 1);
	arguments[2] = regs_get_kernel_argument(regs, 2);
}

unsigned long rdma_dfx_regs_return_value(struct pt_regs *regs)
{
	return regs_return_value(regs);
}

void rdma_dfx_regs_set_return_value(struct pt_regs *regs, long value)
{
	regs_set_return_value(regs, value);
}

struct kretprobe *rdma_dfx_get_kretprobe(struct kretprobe_instance *instance)
{
	return get_kretprobe(instance);
}

const char *rdma_dfx_module_name(const struct module *module)
{
	return module->name;
}

/*
 * find_module() is not exported, but each module has a folder in sysfs beside
 * ours. Unloading waits for the folder's last user before it frees anything.
 */
struct module *rdma_dfx_hold_module(const char *name)
{
	struct kobject *folder = kset_find_obj(THIS_MODULE->mkobj.kobj.kset, name);
	struct module *module;

	if (!folder)
		return NULL;
	/* Code that is built in can have a folder too. */
	module = container_of(folder, struct module_kobject, kobj)->mod;
	if (!module)
		kobject_put(folder);
	return module;
}

void rdma_dfx_let_go_of_module(struct module *module)
{
	kobject_put(&module->mkobj.kobj);
}

bool rdma_dfx_opened_by_network_admin(const struct seq_file *file)
{
	return file_ns_capable(file->file, &init_user_ns, CAP_NET_ADMIN);
}

/* The task may be dead. A process goes by the name of its first thread, while it has that. */
void rdma_dfx_identify(struct task_struct *task, u32 *pid, u32 *uid, char name[TASK_COMM_LEN])
{
	struct task_struct *first;

	guard(rcu)();
	first = pid_task(task_tgid(task), PIDTYPE_TGID) ?: task;
	*pid = task_tgid_nr(task);
	*uid = __kuid_val(task_uid(task));
	memcpy(name, first->comm, TASK_COMM_LEN);
}

bool rdma_dfx_fatal_signal_pending(void)
{
	return fatal_signal_pending(current);
}

/* The signal that a task's process is dying of, or 0. A task keeps its `signal` to the last. */
u32 rdma_dfx_deadly_signal(const struct task_struct *task)
{
	const struct signal_struct *signal = task->signal;

	if (!(READ_ONCE(signal->flags) & SIGNAL_GROUP_EXIT))
		return 0;
	return READ_ONCE(signal->group_exit_code) & 0x7f;
}

unsigned long rdma_dfx_pinned_pages(void)
{
	return current->mm ? atomic64_read(&current->mm->pinned_vm) : 0;
}

unsigned long rdma_dfx_memlock_limit(void)
{
	if (ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK))
		return RLIM_INFINITY;
	return rlimit(RLIMIT_MEMLOCK);
}

unsigned long rdma_dfx_untagged_addr(unsigned long address)
{
	return untagged_addr(address);
}

bool rdma_dfx_is_fsdax(struct vm_area_struct *vma)
{
	return vma_is_fsdax(vma);
}

/* This is the test of vma_needs_dirty_tracking(), which is not exported. */
bool rdma_dfx_is_written_back(const struct vm_area_struct *vma)
{
	if ((vma->vm_flags & (VM_SHARED | VM_WRITE)) != (VM_SHARED | VM_WRITE))
		return false;
	if (vma->vm_ops && (vma->vm_ops->page_mkwrite || vma->vm_ops->pfn_mkwrite))
		return true;
	return vma->vm_file && vma->vm_file->f_mapping &&
	       mapping_can_writeback(vma->vm_file->f_mapping);
}

/* As it is merged with no other, slabtop shows what the module keeps. */
struct kmem_cache *rdma_dfx_create_cache(const char *name, size_t size)
{
	return kmem_cache_create(name, size, NULL, SLAB_NO_MERGE);
}

void *rdma_dfx_cache_alloc(struct kmem_cache *cache)
{
	return kmem_cache_alloc(cache, GFP_KERNEL);
}

static void (*later)(void);

static void run_now(struct work_struct *work)
{
	READ_ONCE(later)();
}

static DECLARE_DELAYED_WORK(later_work, run_now);

/* There is one work item, so every caller must pass the same function. */
void rdma_dfx_run_later(void (*function)(void), unsigned int delay_ms)
{
	WRITE_ONCE(later, function);
	schedule_delayed_work(&later_work, msecs_to_jiffies(delay_ms));
}

/* It waits for a call that is running, and no later one is made. */
void rdma_dfx_stop_running_later(void)
{
	disable_delayed_work_sync(&later_work);
}

/* The id must be that of a number in the request's method. */
bool rdma_dfx_uverbs_number(const struct uverbs_attr_bundle *request, u16 id, u64 *number)
{
	const struct uverbs_attr *attr = uverbs_attr_get(request, id);

	if (IS_ERR(attr) || !uverbs_attr_ptr_is_inline(attr))
		return false;
	*number = 0;
	memcpy(number, &attr->ptr_attr.data, attr->ptr_attr.len);
	return true;
}

/* When a file is closed, uverbs makes up a request that has neither of these. */
bool rdma_dfx_is_from_a_process(struct ib_udata *udata)
{
	const struct uverbs_attr_bundle *request = rdma_udata_to_uverbs_attr_bundle(udata);

	return request->ucore.inbuf || request->method_elm;
}

bool rdma_dfx_needs_grh(const struct ib_device *device, u32 port)
{
	return rdma_protocol_roce(device, port) || rdma_is_grh_required(device, port);
}

bool rdma_dfx_is_tracked(const struct rdma_restrack_entry *entry)
{
	return !entry->no_track;
}

static struct dst_entry *route4(struct net_device *ndev, const struct in6_addr *from,
				const struct in6_addr *to)
{
	struct flowi4 flow = {
		.flowi4_oif = ndev->ifindex,
		.flowi4_proto = IPPROTO_UDP,
		.saddr = from->s6_addr32[3],
		.daddr = to->s6_addr32[3],
	};
	struct rtable *route = ip_route_output_key(dev_net(ndev), &flow);

	return IS_ERR(route) ? NULL : &route->dst;
}

static struct dst_entry *route6(struct net_device *ndev, const struct in6_addr *from,
				const struct in6_addr *to)
{
	struct flowi6 flow = {
		.flowi6_oif = ndev->ifindex,
		.flowi6_proto = IPPROTO_UDP,
		.saddr = *from,
		.daddr = *to,
	};

	return IS_ENABLED(CONFIG_IPV6) ? ip6_route_output(dev_net(ndev), NULL, &flow) : NULL;
}

/*
 * The MTU of the route that RoCE v2 takes. It is -ENODEV if the source address
 * is gone, and -EHOSTUNREACH if there is no route.
 */
int rdma_dfx_route_mtu(const struct ib_gid_attr *source, const union ib_gid *destination)
{
	const struct in6_addr *from = (const void *)&source->gid, *to = (const void *)destination;
	struct net_device *ndev;
	struct dst_entry *route;
	int mtu;

	guard(rcu)();
	ndev = rdma_read_gid_attr_ndev_rcu(source);
	if (IS_ERR(ndev))
		return -ENODEV;
	route = ipv6_addr_v4mapped(from) ? route4(ndev, from, to) : route6(ndev, from, to);
	mtu = route && !route->error ? dst_mtu(route) : -EHOSTUNREACH;
	dst_release(route);
	return mtu;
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

struct sk_buff *rdma_dfx_skb_peek(const struct sk_buff_head *list)
{
	return skb_peek(list);
}

/* Only the reply to a dump belongs to a socket while it is being filled. */
struct netlink_callback *rdma_dfx_dump_of(const struct sk_buff *reply)
{
	return reply->sk ? &nlk_sk(reply->sk)->cb : NULL;
}

bool rdma_dfx_begin_answer(struct sk_buff *reply, struct netlink_callback *dump)
{
	return nlmsg_put_answer(reply, dump, dump->nlh->nlmsg_type, 0, NLM_F_MULTI);
}

const struct net *rdma_dfx_net_of(const struct netlink_callback *dump)
{
	return sock_net(&container_of(dump, struct netlink_sock, cb)->sk);
}

bool rdma_dfx_device_try_get(struct ib_device *device)
{
	return ib_device_try_get(device);
}
