// SPDX-License-Identifier: GPL-2.0
/* Host memory, as the tables and the MRs' contexts describe it. */
#include "datapath.h"

#define ROOT_SHIFT 3

/* The arguments are fields of a context. The function has no IOMMU and no DMA offset. */
struct buffer buffer_of(u32 root_high, u32 root_low, u8 hops, u8 table_size, u8 page_size)
{
	return (struct buffer){
		.root = ((u64)root_high << 32 | root_low) << ROOT_SHIFT,
		.hops = hops,
		.table_shift = HNS_HW_PAGE_SHIFT + table_size,
		.page_shift = HNS_HW_PAGE_SHIFT + page_size,
	};
}

/* An entry of a table at this level stands for 2^result pages. The lowest level is 0. */
static unsigned int reach(const struct buffer *buffer, unsigned int level)
{
	return level * (buffer->table_shift - ilog2(sizeof(__le64)));
}

/* The rings of a QP share one root table. This moves on past a ring of that size. */
void buffer_skip(struct buffer *buffer, u64 size)
{
	if (buffer->hops)
		buffer->root += sizeof(__le64) *
			DIV_ROUND_UP(size, BIT(buffer->page_shift + reach(buffer, buffer->hops - 1)));
}

/* The result is good up to the next multiple of 4 KiB. */
void *buffer_at(const struct buffer *buffer, u64 offset)
{
	u64 address = buffer->root;

	for (int level = buffer->hops - 1; level >= 0; level--) {
		unsigned int shift = buffer->page_shift + reach(buffer, level);
		const __le64 *table = phys_to_virt(address);

		address = le64_to_cpu(table[offset >> shift]);
		offset &= BIT(shift) - 1;
	}
	return phys_to_virt(address + offset);
}

u32 record_doorbell(u32 address_high, u32 address_low)
{
	const u32 *record = phys_to_virt((u64)address_high << 32 | address_low << 1);

	/* Software has filled the ring before it wrote this. */
	return smp_load_acquire(record);
}

static struct hns_roce_v2_mpt_entry *mr_context(u32 key)
{
	return (void *)model.memory.mpt[(key >> 8) % MODEL_OBJECTS];
}

static u64 join(__le32 high, __le32 low)
{
	return (u64)le32_to_cpu(high) << 32 | le32_to_cpu(low);
}

static struct hns_roce_v2_mpt_entry *valid_mr(u32 pd, u32 key)
{
	struct hns_roce_v2_mpt_entry *mr = mr_context(key);

	if (hr_reg_read(mr, MPT_ST) != V2_MPT_ST_VALID || hr_reg_read(mr, MPT_PD) != pd)
		return NULL;
	return le32_to_cpu(mr->lkey) == key ? mr : NULL;
}

static bool mr_allows(const struct hns_roce_v2_mpt_entry *mr, u64 address, u32 size,
		      enum right right)
{
	const bool rights[] = {
		[RIGHT_NONE] = true,
		[RIGHT_LOCAL_WRITE] = hr_reg_read(mr, MPT_LW_EN),
		[RIGHT_READ] = hr_reg_read(mr, MPT_RR_EN),
		[RIGHT_WRITE] = hr_reg_read(mr, MPT_RW_EN),
		[RIGHT_ATOMIC] = hr_reg_read(mr, MPT_ATOMIC_EN),
	};
	u64 offset = address - join(mr->va_h, mr->va_l), length = join(mr->len_h, mr->len_l);

	/* An MR of physical addresses has no range. */
	return rights[right] &&
	       (hr_reg_read(mr, MPT_PA) || (offset <= length && size <= length - offset));
}

static void *mr_at(const struct hns_roce_v2_mpt_entry *mr, u64 address)
{
	struct buffer pages;

	if (hr_reg_read(mr, MPT_PA))
		return phys_to_virt(address);

	pages = buffer_of(hr_reg_read(mr, MPT_PBL_BA_H), hr_reg_read(mr, MPT_PBL_BA_L),
			  hr_reg_read(mr, MPT_PBL_HOP_NUM), hr_reg_read(mr, MPT_PBL_BA_PG_SZ),
			  hr_reg_read(mr, MPT_PBL_BUF_PG_SZ));
	return buffer_at(&pages,
			 address - round_down(join(mr->va_h, mr->va_l), BIT(pages.page_shift)));
}

/* A fast registration reuses the words of a request for the MR's length and its table. */
bool mr_register(u32 pd, const struct message *request)
{
	const struct hns_roce_wqe_frmr_seg *more = (const void *)request->wqe.entries;
	const struct hns_roce_v2_rc_send_wqe *wqe = &request->wqe.rc;
	struct hns_roce_v2_mpt_entry *mr = mr_context(le32_to_cpu(wqe->rkey));
	u64 root = join(wqe->inv_key, wqe->msg_len) >> ROOT_SHIFT;

	if (!hr_reg_read(mr, MPT_FRE) || hr_reg_read(mr, MPT_PD) != pd)
		return false;

	hr_reg_write(mr, MPT_ST, V2_MPT_ST_VALID);
	mr->lkey = wqe->rkey;
	mr->len_l = wqe->byte_16;
	mr->len_h = wqe->byte_20;
	mr->va_l = cpu_to_le32(lower_32_bits(le64_to_cpu(wqe->va)));
	mr->va_h = cpu_to_le32(upper_32_bits(le64_to_cpu(wqe->va)));
	mr->pbl_size = more->pbl_size;
	hr_reg_write(mr, MPT_PBL_BA_L, lower_32_bits(root));
	hr_reg_write(mr, MPT_PBL_BA_H, upper_32_bits(root));
	hr_reg_write(mr, MPT_PBL_BUF_PG_SZ, hr_reg_read(more, FRMR_PBL_BUF_PG_SZ));
	hr_reg_write(mr, MPT_LW_EN, hr_reg_read(more, FRMR_LW));
	hr_reg_write(mr, MPT_RR_EN, hr_reg_read(more, FRMR_RR));
	hr_reg_write(mr, MPT_RW_EN, hr_reg_read(more, FRMR_RW));
	hr_reg_write(mr, MPT_ATOMIC_EN, hr_reg_read(more, FRMR_ATOMIC));
	return true;
}

bool mr_invalidate(u32 pd, u32 key)
{
	struct hns_roce_v2_mpt_entry *mr = valid_mr(pd, key);

	if (!mr || !hr_reg_read(mr, MPT_R_INV_EN))
		return false;
	hr_reg_write(mr, MPT_ST, V2_MPT_ST_FREE);
	return true;
}

bool scatter_allows(const struct scatter *list, enum right right)
{
	for (u32 i = 0; i < list->count; i++) {
		const struct hns_roce_v2_wqe_data_seg *entry = &list->entries[i];
		const void *mr = valid_mr(list->pd, le32_to_cpu(entry->lkey));

		if (!mr || !mr_allows(mr, le64_to_cpu(entry->addr), le32_to_cpu(entry->len), right))
			return false;
	}
	return true;
}

u64 scatter_length(const struct scatter *list)
{
	u64 length = 0;

	for (u32 i = 0; i < list->count; i++)
		length += le32_to_cpu(list->entries[i].len);
	return length;
}

/* Finds a byte of a list that has been checked, and cuts @size to what follows it in one piece. */
static void *scatter_at(const struct scatter *list, u64 offset, u32 *size)
{
	const struct hns_roce_v2_wqe_data_seg *entry = list->entries;
	void *place;

	if (list->is_inline)
		return (void *)list->inlined + offset;

	for (; offset >= le32_to_cpu(entry->len); entry++)
		offset -= le32_to_cpu(entry->len);
	place = mr_at(mr_context(le32_to_cpu(entry->lkey)), le64_to_cpu(entry->addr) + offset);
	*size = min3((u64)*size, le32_to_cpu(entry->len) - offset,
		     (u64)(HNS_HW_PAGE_SIZE - (uintptr_t)place % HNS_HW_PAGE_SIZE));
	return place;
}

void scatter_read(const struct scatter *list, u64 offset, void *to, u32 size)
{
	for (u32 done = 0, piece; (piece = size - done); done += piece) {
		const void *from = scatter_at(list, offset + done, &piece);

		memcpy(to + done, from, piece);
	}
}

void scatter_write(const struct scatter *list, u64 offset, const void *from, u32 size)
{
	for (u32 done = 0, piece; (piece = size - done); done += piece) {
		void *to = scatter_at(list, offset + done, &piece);

		memmove(to, from + done, piece);
	}
}

/* Copies the start of @from to @offset in @to. */
void scatter_copy(const struct scatter *to, u64 offset, const struct scatter *from, u32 size)
{
	for (u32 done = 0, piece; (piece = size - done); done += piece) {
		const void *bytes = scatter_at(from, done, &piece);

		scatter_write(to, offset + done, bytes, piece);
	}
}
