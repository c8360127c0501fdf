// SPDX-License-Identifier: GPL-2.0
/* The table of GIDs, which the driver fills through the command queue. */
#include "model.h"

void addresses_set_hip08(const struct hns_roce_cfg_sgid_tb *command)
{
	struct model_address *address =
		&model.memory.addresses[hr_reg_read(command, CFG_SGID_TB_TABLE_IDX)];

	memcpy(&address->gid, (const void *)command + sizeof(__le32), sizeof(address->gid));
	address->type = hr_reg_read(command, CFG_SGID_TB_VF_SGID_TYPE);
}

/* The first part of this command has the address, and the second its index. */
void addresses_set_hip09(unsigned int part, const void *command)
{
	static struct model_address address;

	if (part == 0) {
		memcpy(&address.gid, command, sizeof(address.gid));
		address.type = hr_reg_read(command, GMV_TB_A_VF_SGID_TYPE);
	} else {
		model.memory.addresses[hr_reg_read(command, GMV_TB_B_SGID_IDX)] = address;
	}
}

/* Nobody else is on the link, so a message arrives only if it is for the device itself. */
bool addresses_reach(const u8 *gid)
{
	if (model.link_is_cut || !memchr_inv(gid, 0, GID_LEN_V2))
		return false;
	for (int i = 0; i < ARRAY_SIZE(model.memory.addresses); i++)
		if (!memcmp(&model.memory.addresses[i].gid, gid, GID_LEN_V2))
			return true;
	return false;
}
