// SPDX-License-Identifier: GPL-2.0
/*
 * query DEVICE_INDEX qp|mr|cq|pd|ctx DETAILS [ID]
 *
 * The kernel's side of "rdma res show": sends what rdmatool sends, and reads the
 * answer without parsing it. The buffer is of rdmatool's size, since the kernel
 * makes each message as large as the buffer.
 */

#include <err.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "rounds.h"

#define BUFFER_SIZE 4096

static const struct kind {
	const char *name;
	int command, id;
} kinds[] = {
	{ "qp", RDMA_NLDEV_CMD_RES_QP_GET, RDMA_NLDEV_ATTR_RES_LQPN },
	{ "mr", RDMA_NLDEV_CMD_RES_MR_GET, RDMA_NLDEV_ATTR_RES_MRN },
	{ "cq", RDMA_NLDEV_CMD_RES_CQ_GET, RDMA_NLDEV_ATTR_RES_CQN },
	{ "pd", RDMA_NLDEV_CMD_RES_PD_GET, RDMA_NLDEV_ATTR_RES_PDN },
	{ "ctx", RDMA_NLDEV_CMD_RES_CTX_GET, RDMA_NLDEV_ATTR_RES_CTXN },
	{}
};

static struct {
	struct nlmsghdr header;
	struct {
		struct nlattr header;
		__u32 value;
	} attributes[3];
} request;
static int netlink;

static void add(int type, __u32 value, int size)
{
	static int count;

	request.attributes[count].header = (struct nlattr){ NLA_HDRLEN + size, type };
	request.attributes[count++].value = value;
	request.header.nlmsg_len = NLMSG_HDRLEN + count * sizeof(request.attributes[0]);
}

static void ask(void)
{
	static struct nlmsghdr answer[BUFFER_SIZE / sizeof(struct nlmsghdr)];

	if (send(netlink, &request, request.header.nlmsg_len, 0) < 0)
		err(1, "send");
	do {
		if (recv(netlink, answer, sizeof(answer), 0) < 0)
			err(1, "recv");
		if (answer->nlmsg_type == NLMSG_ERROR)
			errx(1, "the kernel refused the query");
	} while (answer->nlmsg_type != NLMSG_DONE && answer->nlmsg_flags & NLM_F_MULTI);
}

int main(int argc, char **argv)
{
	const struct kind *kind = kinds;

	while (argc > 3 && kind->name && strcmp(kind->name, argv[2]))
		kind++;
	if (argc < 4 || !kind->name)
		errx(2, "usage: query DEVICE_INDEX qp|mr|cq|pd|ctx DETAILS [ID]");
	netlink = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
	if (netlink < 0)
		err(1, "socket");

	request.header.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, kind->command);
	request.header.nlmsg_flags = NLM_F_REQUEST;
	add(RDMA_NLDEV_ATTR_DEV_INDEX, atoi(argv[1]), sizeof(__u32));
	if (argc > 4) {
		if (kind->id == RDMA_NLDEV_ATTR_RES_LQPN)
			add(RDMA_NLDEV_ATTR_PORT_INDEX, 1, sizeof(__u32));
		add(kind->id, atoi(argv[4]), sizeof(__u32));
	} else {
		request.header.nlmsg_flags |= NLM_F_DUMP;
		add(RDMA_NLDEV_ATTR_DRIVER_DETAILS, atoi(argv[3]), sizeof(__u8));
	}
	rounds(ask, argc > 4 && kind->id == RDMA_NLDEV_ATTR_RES_LQPN ? 100 : 1, 1);
	return 0;
}
