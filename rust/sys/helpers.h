/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RDMA_DFX_HELPERS_H
#define RDMA_DFX_HELPERS_H

#include <linux/ftrace.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <net/netlink.h>
#include <rdma/ib_verbs.h>
#include <rdma/siw-abi.h>
#include <rdma/uverbs_ioctl.h>

#define RDMA_DFX_BUILD_ID_SIZE 20

/* bindgen's name for it would depend on the unions before it. */
enum { RDMA_DFX_SKB_NETWORK_HEADER = offsetof(struct sk_buff, network_header) };

/* bindgen does not follow the cast in it. */
enum { RDMA_DFX_RESTRACK_DD = (__force unsigned int)RESTRACK_DD };

/* bindgen does not follow the sizeof in it. */
enum { RDMA_DFX_SIW_MAX_INLINE = SIW_MAX_INLINE };

struct rdma_dfx_options {
	u8 hw_counters, datapath, log, history, generic;
};

extern struct rdma_dfx_options rdma_dfx_options;

/* The head of a group in rust/probe/group.rs. */
struct rdma_dfx_probes {
	struct ftrace_ops ops;
	/* In this order, no argument has to change its register. */
	void (*dispatch)(unsigned long ip, unsigned long parent_ip,
			 struct rdma_dfx_probes *probes, struct ftrace_regs *fregs,
			 unsigned long first, unsigned long second);
};

/* This is a listener in rust/probe/freed_packets.rs. */
typedef void (*rdma_dfx_skb_listener)(bool in_softirq, struct sk_buff *skb);

int rdma_dfx_listen_to_kfree_skb(rdma_dfx_skb_listener listener);
void rdma_dfx_stop_listening_to_kfree_skb(rdma_dfx_skb_listener listener);

void rdma_dfx_regs_arguments(struct pt_regs *regs, unsigned long arguments[3]);
unsigned long rdma_dfx_regs_return_value(struct pt_regs *regs);
void rdma_dfx_regs_set_return_value(struct pt_regs *regs, long value);
struct kretprobe *rdma_dfx_get_kretprobe(struct kretprobe_instance *instance);

struct trace_event_file;
void rdma_dfx_keep_fault(struct trace_event_file *file, s64 time, u32 pid, u32 qpn, u32 peer_qpn,
			 const char *const *text);
void rdma_dfx_keep_suppressed(struct trace_event_file *file, s64 time, u64 faults);

int rdma_dfx_resize_instance(struct trace_array *instance, unsigned long bytes);
u64 rdma_dfx_instance_emptied_at(const struct trace_array *instance);
struct tracepoint *rdma_dfx_find_tracepoint(const struct module *module, const char *name);
void rdma_dfx_synchronize_tracepoints(void);
const char *rdma_dfx_module_name(const struct module *module);
struct module *rdma_dfx_hold_module(const char *name);
void rdma_dfx_let_go_of_module(struct module *module);
bool rdma_dfx_opened_by_network_admin(const struct seq_file *file);

void rdma_dfx_identify(struct task_struct *task, u32 *pid, u32 *uid, char name[TASK_COMM_LEN]);
bool rdma_dfx_fatal_signal_pending(void);
u32 rdma_dfx_deadly_signal(const struct task_struct *task);
unsigned long rdma_dfx_pinned_pages(void);
unsigned long rdma_dfx_memlock_limit(void);
unsigned long rdma_dfx_untagged_addr(unsigned long address);
bool rdma_dfx_is_fsdax(struct vm_area_struct *vma);
bool rdma_dfx_is_written_back(const struct vm_area_struct *vma);
int rdma_dfx_cgroup_limit(const struct ib_device *device, u32 resource);

struct kmem_cache *rdma_dfx_create_cache(const char *name, size_t size);
void *rdma_dfx_cache_alloc(struct kmem_cache *cache);
void rdma_dfx_run_later(void (*function)(void), unsigned int delay_ms);
void rdma_dfx_stop_running_later(void);

bool rdma_dfx_uverbs_number(const struct uverbs_attr_bundle *request, u16 id, u64 *number);
bool rdma_dfx_is_from_a_process(struct ib_udata *udata);
bool rdma_dfx_needs_grh(const struct ib_device *device, u32 port);
bool rdma_dfx_is_tracked(const struct rdma_restrack_entry *entry);

int rdma_dfx_route_mtu(const struct ib_gid_attr *source, const union ib_gid *destination);

void rdma_dfx_ftrace_entry(unsigned long ip, unsigned long parent_ip,
			   struct ftrace_ops *ops, struct ftrace_regs *fregs);
unsigned long rdma_dfx_ftrace_third_argument(struct ftrace_regs *fregs);
bool rdma_dfx_is_our_call(unsigned long parent_ip, struct ftrace_regs *fregs);
void rdma_dfx_ftrace_divert(struct ftrace_regs *fregs, unsigned long function);
unsigned long rdma_dfx_function_start(unsigned long probed);
const u8 *rdma_dfx_build_id(const struct module *module);

unsigned long rdma_dfx_spin_lock_irqsave(spinlock_t *lock);
bool rdma_dfx_spin_trylock_irqsave(spinlock_t *lock, unsigned long *flags);
void rdma_dfx_spin_unlock_irqrestore(spinlock_t *lock, unsigned long flags);
u32 rdma_dfx_start_port(const struct ib_device *device);
pid_t rdma_dfx_task_tgid_vnr(struct task_struct *task);

struct sk_buff *rdma_dfx_skb_peek(const struct sk_buff_head *list);

struct netlink_callback *rdma_dfx_dump_of(const struct sk_buff *reply);
bool rdma_dfx_begin_answer(struct sk_buff *reply, struct netlink_callback *dump);
const struct net *rdma_dfx_net_of(const struct netlink_callback *dump);
bool rdma_dfx_device_try_get(struct ib_device *device);

#endif
