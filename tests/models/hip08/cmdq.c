// SPDX-License-Identifier: GPL-2.0
/* The command queue. The driver holds its lock from a request to the last response. */
#include "model.h"

/* What is to become of the mailbox in the queue. */
static enum model_fault mailbox_fault;
/* The place of the next response in its chain of descriptors. */
static unsigned int part;

static void meet_driver(struct hns_roce_dev *driver)
{
	model.driver = driver;
	model.aeq_producer = 0;
	model.ceq_producer = 0;
	/* Without MSI-X, pci_irq_vector() gave it nothing to request. */
	memcpy(driver->irq, model.irq, sizeof(model.irq));
}

void cmdq_request(void *unused, struct hns_roce_dev *driver, struct hns_roce_cmq_desc *desc)
{
	u16 opcode = le16_to_cpu(desc->opcode);
	u32 consumer;

	if (driver->pci_dev != model.function)
		return;

	guard(spinlock_irqsave)(&model.lock);
	if (!model.driver)
		meet_driver(driver);
	model.commands_seen[opcode]++;
	if (model.fault.kind == FAULT_DEAF)
		return;

	if (opcode == HNS_ROCE_OPC_POST_MB) {
		mailbox_fault = mailbox_accept((void *)desc->data);
		if (mailbox_fault == FAULT_STALL)
			return;
	}
	consumer = roce_read(driver, ROCEE_TX_CMQ_CI_REG);
	roce_write(driver, ROCEE_TX_CMQ_CI_REG, (consumer + 1) % CMD_CSQ_DESC_NUM);
}

static enum hns_roce_cmd_return_status answer_hip09(struct hns_roce_cmq_desc *desc)
{
	switch (le16_to_cpu(desc->opcode)) {
	case HNS_ROCE_OPC_QUERY_FUNC_INFO:
		desc->func_info.own_func_num = cpu_to_le32(1);
		break;
	case HNS_ROCE_OPC_QUERY_COUNTER:
		if (part >= ARRAY_SIZE(model.memory.counters))
			return CMD_PARA_ERR;
		memcpy(desc->data, model.memory.counters[part], sizeof(desc->data));
		break;
	case HNS_ROCE_OPC_CFG_GMV_TBL:
		addresses_set_hip09(part, desc->data);
		break;
	case HNS_ROCE_OPC_CFG_ENTRY_SIZE:
	case HNS_ROCE_OPC_CFG_GMV_BT:
		break;
	default:
		return CMD_NOT_EXIST;
	}
	return CMD_EXEC_SUCCESS;
}

static enum hns_roce_cmd_return_status answer(struct hns_roce_cmq_desc *desc)
{
	void *data = desc->data;

	switch (le16_to_cpu(desc->opcode)) {
	case HNS_ROCE_OPC_QUERY_HW_VER:
		((struct hns_roce_query_version *)data)->rocee_hw_version =
			cpu_to_le16(model.revision);
		break;
	case HNS_ROCE_OPC_QUERY_PF_CAPS_NUM:
		profile_capabilities(part, data);
		break;
	case HNS_ROCE_OPC_QUERY_PF_RES:
		profile_resources(part, data);
		break;
	case HNS_ROCE_OPC_QUERY_PF_TIMER_RES:
		profile_timers(data);
		break;
	case HNS_ROCE_OPC_POST_MB:
		mailbox_run(data, mailbox_fault);
		break;
	case HNS_ROCE_OPC_QUERY_MB_ST:
		((struct hns_roce_mbox_status *)data)->mb_status_hw_run =
			cpu_to_le32(model.mailbox_succeeded ? MB_ST_COMPLETE_SUCC : 0);
		break;
	case HNS_ROCE_OPC_FUNC_CLEAR:
		hr_reg_enable(data, FUNC_CLEAR_RST_FUN_DONE);
		break;
	case HNS_ROCE_OPC_CFG_SGID_TB:
		addresses_set_hip08(data);
		break;
	case HNS_QUERY_FW_VER:
	case HNS_SWITCH_PARAMETER_CFG:
	case HNS_ROCE_OPC_ALLOC_VF_RES:
	case HNS_ROCE_OPC_CFG_BT_ATTR:
	case HNS_ROCE_OPC_CFG_EXT_LLM:
	case HNS_ROCE_OPC_CFG_GLOBAL_PARAM:
	case HNS_ROCE_OPC_CFG_SMAC_TB:
	case HNS_ROCE_OPC_CLEAR_EXTDB_LIST_INFO:
		break;
	default:
		return model_is_hip08() ? CMD_NOT_EXIST : answer_hip09(desc);
	}
	return CMD_EXEC_SUCCESS;
}

/* @desc is in the ring, and the driver has not yet looked at it. */
void cmdq_response(void *unused, struct hns_roce_dev *driver, struct hns_roce_cmq_desc *desc)
{
	if (driver->pci_dev != model.function)
		return;

	guard(spinlock_irqsave)(&model.lock);
	desc->retval = cpu_to_le16(answer(desc));
	part = le16_to_cpu(desc->flag) & HNS_ROCE_CMD_FLAG_NEXT ? part + 1 : 0;
}
