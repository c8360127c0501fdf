/* SPDX-License-Identifier: GPL-2.0 */
/* A model of the RoCE engine of hip08 and hip09, for the unmodified hns driver. */
#ifndef HIP08_MODEL_H
#define HIP08_MODEL_H

#include <linux/pci.h>

#include "hns_roce_common.h"
#include "hns_roce_device.h"
#include "hns_roce_cmd.h"
#include "hns_roce_hw_v2.h"

/* The device has this many QPs, CQs, MRs and SRQs. */
#define MODEL_OBJECTS_SHIFT	12
#define MODEL_OBJECTS		BIT(MODEL_OBJECTS_SHIFT)
#define MODEL_CONTEXT_SIZE	64
#define MODEL_COUNTERS_PER_DESC	3
#define MODEL_MAX_SGES		64
#define MODEL_MAX_INLINE	SZ_1K

/* In the order that the driver expects. */
enum model_vector {
	VECTOR_ABNORMAL,
	VECTOR_AEQ,
	VECTOR_CEQ,
	MODEL_VECTORS,
};

enum model_fault {
	FAULT_NONE,
	FAULT_ERROR,	/* the mailbox completes with a bad status */
	FAULT_TIMEOUT,	/* it is accepted and never completes */
	FAULT_STALL,	/* the command queue does not take it */
	FAULT_DEAF,	/* it takes no command of any kind */
};

enum model_reset_stage {
	RESET_DOWN,	/* the driver was told; the hardware still answers */
	RESET_BUSY,	/* the hardware is resetting */
	RESET_WIPED,	/* it has forgotten everything; the old RDMA device is still there */
	RESET_DONE,	/* a new RDMA device took its place */
};

struct model_address {
	union ib_gid gid;
	enum hns_roce_sgid_type type;
};

/* What the model keeps for a QP beside its context, from one RESET to the next. */
struct model_sender {
	/* The producer index as it was last seen. */
	u16 producer;
	bool is_busy;
	bool is_unanswered;
	bool is_flushed;
	/* The oldest request is not tried again before then. */
	ktime_t due;
};

/* All that a reset clears. */
struct model_memory {
	u8 qpc[MODEL_OBJECTS][HNS_ROCE_V3_QPC_SZ];
	u8 cqc[MODEL_OBJECTS][MODEL_CONTEXT_SIZE];
	u8 mpt[MODEL_OBJECTS][MODEL_CONTEXT_SIZE];
	u8 srqc[MODEL_OBJECTS][MODEL_CONTEXT_SIZE];
	__le64 counters[DIV_ROUND_UP(HNS_ROCE_HW_CNT_TOTAL, MODEL_COUNTERS_PER_DESC)]
		       [MODEL_COUNTERS_PER_DESC];
	struct model_address addresses[U8_MAX + 1];
	struct model_sender senders[MODEL_OBJECTS];
	DECLARE_BITMAP(qps_in_rts, MODEL_OBJECTS);
	DECLARE_BITMAP(cqs_with_news, MODEL_OBJECTS);
};

struct model {
	u8 revision;
	struct model_memory memory;
	u8 registers[SZ_128K] __aligned(8);
	struct pci_dev *function;
	int irq[MODEL_VECTORS];
	bool link_is_cut;
	u8 sub_status;

	/* Guards the memory and what follows. The driver calls in with interrupts off. */
	spinlock_t lock;
	/* The driver's instance, from its first command until it is torn down. */
	struct hns_roce_dev *driver;
	bool mailbox_succeeded;
	u32 aeq_producer;
	u32 ceq_producer;
	struct {
		enum model_fault kind;
		u8 opcode;
		u32 skip;
		u32 count;
	} fault;
	u32 commands_seen[U16_MAX + 1];
	u32 mailboxes_seen[U8_MAX + 1];
};

extern struct model model;

static inline bool model_is_hip08(void)
{
	return model.revision == PCI_REVISION_ID_HIP08;
}

static inline size_t model_qpc_size(void)
{
	return model_is_hip08() ? HNS_ROCE_V2_QPC_SZ : HNS_ROCE_V3_QPC_SZ;
}

/* The parts, which main.c starts in this order. */
int function_init(void);
void function_exit(void);
int engine_init(void);
void engine_exit(void);
int hooks_init(void);
void hooks_exit(void);
int nic_init(void);
void nic_exit(void);
int controls_init(void);
void controls_exit(void);

int nic_reset(enum model_reset_stage stage);

/* Probes on the driver's tracepoints. */
void cmdq_request(void *unused, struct hns_roce_dev *driver, struct hns_roce_cmq_desc *desc);
void cmdq_response(void *unused, struct hns_roce_dev *driver, struct hns_roce_cmq_desc *desc);
void engine_send_posted(void *unused, unsigned long qpn, u32 index, void *wqe, u32 len, u64 id,
			enum hns_roce_trace_type type);

void profile_capabilities(unsigned int part, void *data);
void profile_resources(unsigned int part, void *data);
void profile_timers(void *data);

/* These need model.lock. */
enum model_fault mailbox_accept(const struct hns_roce_post_mbox *post);
void mailbox_run(const struct hns_roce_post_mbox *post, enum model_fault fault);
void events_mailbox_done(u16 token, bool succeeded);
void events_cq_destroyed(u16 token);
void events_post(u8 type, u32 queue);
void events_announce_completions(void);
void addresses_set_hip08(const struct hns_roce_cfg_sgid_tb *command);
void addresses_set_hip09(unsigned int part, const void *command);
bool addresses_reach(const u8 *gid);
void engine_qp_modified(u32 qpn, u8 old_state);
void rings_srq_created(u32 srqn);
void completions_flush(u32 qpn);
bool requester_step(u32 qpn);

int events_raise(u8 type, u32 queue);
void engine_wake(void);
void publish(void *slot, const void *entry, size_t size);

#endif
