// SPDX-License-Identifier: GPL-2.0
/* UD and GSI. A datagram that no QP takes is lost in silence. */
#include <net/ip.h>
#include <net/ipv6.h>

#include "datapath.h"

#define NEXT_HEADER_BTH 0x1b

static void write_grh(union rdma_network_hdr *grh, const struct model_address *source,
		      const struct hns_roce_v2_ud_send_wqe *wqe)
{
	u8 hop_limit = hr_reg_read(wqe, UD_SEND_WQE_HOPLIMIT);
	struct iphdr *ip = &grh->roce4grh;

	if (source->type != GID_TYPE_FLAG_ROCE_V2_IPV4) {
		grh->ibgrh.version_tclass_flow = cpu_to_be32(6 << 28);
		grh->ibgrh.next_hdr =
			source->type == GID_TYPE_FLAG_ROCE_V1 ? NEXT_HEADER_BTH : IPPROTO_UDP;
		grh->ibgrh.hop_limit = hop_limit;
		grh->ibgrh.sgid = source->gid;
		memcpy(&grh->ibgrh.dgid, wqe->dgid, sizeof(wqe->dgid));
		return;
	}
	ip->version = 4;
	ip->ihl = sizeof(*ip) / 4;
	ip->ttl = hop_limit;
	ip->protocol = IPPROTO_UDP;
	memcpy(&ip->saddr, source->gid.raw + 12, sizeof(ip->saddr));
	memcpy(&ip->daddr, wqe->dgid + 12, sizeof(ip->daddr));
	ip_send_check(ip);
}

void datagram_send(const struct message *request)
{
	const struct hns_roce_v2_ud_send_wqe *wqe = &request->wqe.ud;
	const struct model_address *source = &model.memory.addresses[wqe->sgid_index];
	u32 qpn = hr_reg_read(wqe, UD_SEND_WQE_DQPN);
	const void *qp = qp_context(qpn);
	union rdma_network_hdr grh = {};
	struct hns_roce_v2_cqe cqe = {};

	if (!addresses_reach(wqe->dgid) || qpn >= MODEL_OBJECTS ||
	    !qp_takes_requests(qp, SERV_TYPE_UD) ||
	    hr_reg_read(qp, QPC_QKEY_XRCD) != le32_to_cpu(wqe->qkey))
		return;

	write_grh(&grh, source, wqe);
	hr_reg_enable(&cqe, CQE_GRH);
	hr_reg_write(&cqe, CQE_PORT_TYPE, source->type);
	deliver(qpn, request, &grh, &cqe);
}
