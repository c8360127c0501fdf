// SPDX-License-Identifier: GPL-2.0
/*
 * Verbs workloads with as little user-space work as possible, which would hide
 * the module's share. Each prints nanoseconds per operation, once per round.
 */

#include <err.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rounds.h"

#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define GID_INDEX 1
#define WRITE_SIZE 4096
#define PACKETS_PER_WRITE 4
#define SHORTEST_BATCH 8
#define LONGEST_BATCH 56
#define MOST_IDLE_RECEIVERS 1000

static struct ibv_context *context;
static struct ibv_comp_channel *channel;
static struct ibv_cq *cq;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_qp **senders;
static int sender_count, writes_posted, counter;
static _Alignas(WRITE_SIZE) char buffer[2 * WRITE_SIZE];

static void *made(void *object, const char *verb)
{
	if (!object)
		err(1, "%s", verb);
	return object;
}

static void done(int error, const char *verb)
{
	if (error)
		errx(1, "%s: %s", verb, strerror(abs(error)));
}

static struct ibv_qp *create_qp(struct ibv_pd *in, unsigned int depth)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = depth, .max_recv_wr = 1, .max_send_sge = 1 },
	};

	return made(ibv_create_qp(in, &init), "create_qp");
}

static void connect_qp(struct ibv_qp *qp, struct ibv_qp *peer)
{
	struct ibv_qp_attr attr = {
		.port_num = 1, .qp_access_flags = ACCESS, .path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num, .retry_cnt = 7, .rnr_retry = 7,
		.ah_attr = { .is_global = 1, .port_num = 1, .grh.sgid_index = GID_INDEX },
	};

	done(ibv_query_gid(context, 1, GID_INDEX, &attr.ah_attr.grh.dgid), "query_gid");
	attr.qp_state = IBV_QPS_INIT;
	done(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			   IBV_QP_ACCESS_FLAGS), "INIT");
	attr.qp_state = IBV_QPS_RTR;
	done(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
			   IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
			   IBV_QP_MIN_RNR_TIMER), "RTR");
	attr.qp_state = IBV_QPS_RTS;
	done(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			   IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC), "RTS");
}

/* Writes round-robin over the QPs, and sleeps until the last, the only signalled one, is done. */
static void write_batch(int writes)
{
	struct ibv_sge sge = { (uintptr_t)buffer, WRITE_SIZE, mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_RDMA_WRITE, .sg_list = &sge, .num_sge = 1,
		.wr.rdma = { (uintptr_t)buffer + WRITE_SIZE, mr->rkey },
	};
	struct ibv_cq *woken;
	struct ibv_wc wc;
	void *cookie;

	done(ibv_req_notify_cq(cq, 0), "req_notify_cq");
	for (int i = 1; i <= writes; i++) {
		wr.send_flags = i == writes ? IBV_SEND_SIGNALED : 0;
		done(ibv_post_send(senders[writes_posted++ % sender_count], &wr, &bad),
		     "post_send");
	}
	done(ibv_get_cq_event(channel, &woken, &cookie), "get_cq_event");
	ibv_ack_cq_events(cq, 1);
	if (ibv_poll_cq(cq, 1, &wc) != 1 || wc.status != IBV_WC_SUCCESS)
		errx(1, "a write failed");
}

/*
 * Batches of one length would all take the same number of the scheduler's time
 * slices, and a cost of 1% could tip every one of them into the next.
 */
static void write_batches(void)
{
	for (int writes = SHORTEST_BATCH; writes <= LONGEST_BATCH; writes++)
		write_batch(writes);
}

static void stream(int qps)
{
	int writes = (SHORTEST_BATCH + LONGEST_BATCH) * (LONGEST_BATCH - SHORTEST_BATCH + 1) / 2;

	mr = made(ibv_reg_mr(pd, buffer, sizeof(buffer), ACCESS), "reg_mr");
	senders = made(calloc(qps + 1, sizeof(*senders)), "calloc");
	while (sender_count < qps) {
		/* Of very many QPs both ends write, which halves the time to make them. */
		bool both = qps > MOST_IDLE_RECEIVERS;
		struct ibv_qp *sender = create_qp(pd, both ? 1 : LONGEST_BATCH);
		struct ibv_qp *receiver = create_qp(pd, 1);

		connect_qp(sender, receiver);
		connect_qp(receiver, sender);
		senders[sender_count++] = sender;
		if (both)
			senders[sender_count++] = receiver;
	}
	/* A QP's first write is not like the rest. */
	while (writes_posted < qps)
		write_batches();
	rounds(write_batches, 6, writes * PACKETS_PER_WRITE);
}

static void cycle_qp(void)
{
	done(ibv_destroy_qp(create_qp(pd, 1)), "destroy_qp");
}

static void cycle_mr(void)
{
	done(ibv_dereg_mr(made(ibv_reg_mr(pd, buffer, WRITE_SIZE, ACCESS), "reg_mr")), "dereg_mr");
}

/* Leaves a write in a QP that may start nothing, which is a hang without any traffic. */
static void stall(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD };
	struct ibv_send_wr *bad, wr = { .opcode = IBV_WR_RDMA_WRITE };

	done(ibv_modify_qp(qp, &attr, IBV_QP_STATE), "SQD");
	done(ibv_post_send(qp, &wr, &bad), "post_send");
}

/*
 * Keeps as many connected QPs as each line of its input says, with two MRs for
 * each, and a PD and a CQ for every ten. The line "stall" stalls them all. It
 * answers each line when it is ready.
 */
static void hold(void)
{
	char line[16];

	for (int i = 0; fgets(line, sizeof(line), stdin);) {
		for (int n = 0; n < i && !strcmp(line, "stall\n"); n++)
			stall(senders[n]);
		if (atoi(line) > i)
			senders = made(realloc(senders, atoi(line) * sizeof(*senders)), "realloc");
		for (; i < atoi(line); i++) {
			struct ibv_qp *qp;

			if (i && i % 10 == 0) {
				pd = made(ibv_alloc_pd(context), "alloc_pd");
				cq = made(ibv_create_cq(context, 1, NULL, NULL, 0), "create_cq");
			}
			made(ibv_reg_mr(pd, buffer, WRITE_SIZE, ACCESS), "reg_mr");
			made(ibv_reg_mr(pd, buffer, WRITE_SIZE, ACCESS), "reg_mr");
			qp = create_qp(pd, 1);
			connect_qp(qp, qp);
			senders[i] = qp;
		}
		puts("ready");
		fflush(stdout);
	}
}

static void read_counter(void)
{
	char text[32];

	if (pread(counter, text, sizeof(text), 0) <= 0)
		err(1, "reading the counter");
}

static void read_counters(const char *path)
{
	counter = open(path, O_RDONLY);
	rounds(read_counter, 100, 1);
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = made(ibv_get_device_list(NULL), "get_device_list");

	context = made(ibv_open_device(made(devices[0], "no device")), "open_device");
	channel = made(ibv_create_comp_channel(context), "create_comp_channel");
	cq = made(ibv_create_cq(context, 1, NULL, channel, 0), "create_cq");
	pd = made(ibv_alloc_pd(context), "alloc_pd");

	if (argc == 3 && !strcmp(argv[1], "stream"))
		stream(atoi(argv[2]));
	else if (argc == 3 && !strcmp(argv[1], "counter"))
		read_counters(argv[2]);
	else if (argc == 2 && !strcmp(argv[1], "hold"))
		hold();
	else if (argc == 2 && !strcmp(argv[1], "qp"))
		rounds(cycle_qp, 300, 1);
	else if (argc == 2 && !strcmp(argv[1], "mr"))
		/* So that all samples come after the 4,096th key, which deepens two xarrays. */
		rounds(cycle_mr, 5000, 1);
	else
		errx(2, "usage: workload stream QPS | counter FILE | hold | qp | mr");
	return 0;
}
