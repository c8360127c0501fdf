// SPDX-License-Identifier: GPL-2.0
/*
 * A job of several ranks, some of which misbehave on request: ranks NAME=VALUE...
 *
 * Each rank has one CQ, and an RC QP for each peer. In a round it sends, and waits until it has its
 * peers' messages. The ranks are forked, which is cheap in an emulated guest, and each writes its
 * number over every variable whose value is "###". This process prints their pids, and then "ready"
 * once the fault is there. The ranks die with it.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#define MOST_RANKS 16
#define MOST_BYTES 16384
#define DEPTH 32
#define MANY 1000

static struct shared {
	pthread_barrier_t barrier;
	union ibv_gid gids[MOST_RANKS];
	uint32_t qpns[MOST_RANKS][MOST_RANKS];
	atomic_int rounds[MOST_RANKS];
} *shared;

static char **options;
static int rank, size, gid_index;
static struct ibv_pd *pd;
static struct ibv_comp_channel *channel;
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static struct ibv_qp *qps[MOST_RANKS];
static long received[MOST_RANKS], unsent[MOST_RANKS];
static char buffer[MOST_BYTES];

static const char *option(const char *name, const char *usual)
{
	size_t length = strlen(name);

	for (char **word = options; *word; word++)
		if (!strncmp(*word, name, length) && (*word)[length] == '=')
			return *word + length + 1;
	return usual;
}

static int number(const char *name, const char *usual)
{
	return atoi(option(name, usual));
}

static bool is(const char *name, const char *value)
{
	return !strcmp(option(name, ""), value);
}

/* "faulty" has a bit for each rank that has the fault. */
static bool is_faulty(int which)
{
	return number("faulty", "0") >> which & 1;
}

static bool has(const char *fault)
{
	return is_faulty(rank) && is("fault", fault);
}

static void *made(void *object)
{
	if (!object)
		err(1, "rank %d", rank);
	return object;
}

static void check(int error)
{
	if (error)
		errx(1, "rank %d has got the error %d", rank, error);
}

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void compute(long ms)
{
	for (long end = now_ms() + ms; now_ms() < end;)
		for (int step = 0; step < 100000; step++)
			asm("");
}

static bool sends_to(int from, int to)
{
	if (is("pattern", "all"))
		return from != to;
	if (is("pattern", "fan"))
		return from == 0 && to != 0;
	return to == (from + 1) % size;
}

static struct ibv_qp *make_qp(void)
{
	struct ibv_qp_init_attr wanted = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC, .sq_sig_all = 1,
		.cap = { DEPTH, DEPTH, 1, 1 },
	};
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_qp *qp = made(ibv_create_qp(pd, &wanted));

	check(ibv_modify_qp(qp, &init, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				       IBV_QP_ACCESS_FLAGS));
	return qp;
}

static void connect_qp(struct ibv_qp *qp, int peer, uint32_t qpn)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR, .path_mtu = IBV_MTU_1024, .dest_qp_num = qpn,
		.min_rnr_timer = number("rnr_timer", "20"), .timeout = number("timeout", "18"),
		.retry_cnt = 7, .rnr_retry = 7,
		.ah_attr = {
			.is_global = 1, .port_num = 1,
			.grh = { shared->gids[peer], .sgid_index = gid_index, .hop_limit = 64 },
		},
	};

	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
				       IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				       IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC));
}

static void post_receive(int peer)
{
	struct ibv_sge sge = { (uintptr_t)buffer, MOST_BYTES, mr->lkey };
	struct ibv_recv_wr request = { .wr_id = peer, .sg_list = &sge, .num_sge = 1 }, *bad;

	check(ibv_post_recv(qps[peer], &request, &bad));
}

static void post_send(int peer)
{
	struct ibv_sge sge = { (uintptr_t)buffer, number("bytes", "1024"), mr->lkey };
	struct ibv_send_wr *bad, request = {
		.wr_id = peer, .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND,
	};

	check(ibv_post_send(qps[peer], &request, &bad));
	unsent[peer]++;
}

static bool take_completion(void)
{
	struct ibv_wc done;

	if (!ibv_poll_cq(cq, 1, &done))
		return false;
	check(done.status);
	if (done.opcode == IBV_WC_RECV) {
		received[done.wr_id]++;
		post_receive(done.wr_id);
	} else {
		unsent[done.wr_id]--;
	}
	return true;
}

/* It may return without one, after an event for a completion that was taken already. */
static void await_completion(void)
{
	bool naps = is("wait", "nap"), yields = is("wait", "yield");
	struct ibv_cq *woken;
	void *unused;

	while (!take_completion()) {
		if (naps)
			usleep(20000);
		if (yields)
			sched_yield();
		if (!channel)
			continue;
		check(ibv_req_notify_cq(cq, 0));
		if (take_completion())
			return;
		if (is("wait", "poll"))
			poll(&(struct pollfd){ channel->fd, POLLIN }, 1, -1);
		check(ibv_get_cq_event(channel, &woken, &unused));
		ibv_ack_cq_events(cq, 1);
	}
}

static void use_up_memory(void)
{
	int members = open(option("cgroup", ""), O_WRONLY);

	check(write(members, "0", 1) != 1);
	for (;;)
		memset(made(malloc(1 << 20)), 1, 1 << 20);
}

/* Most of these never return. */
static void misbehave(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	char path[32];
	int ends[2];

	snprintf(path, sizeof(path), "/tmp/rank.%d", getpid());
	if (has("sleep") || has("unconnected"))
		sleep(10000);
	while (has("doze"))
		sleep(1);
	if (has("compute"))
		compute(10000000);
	if (has("pipe") && !pipe(ends) && dup2(ends[1], STDOUT_FILENO) >= 0)
		while (write(STDOUT_FILENO, buffer, MOST_BYTES) > 0)
			;
	if (has("stdin") && !pipe(ends) && dup2(ends[0], STDIN_FILENO) >= 0)
		getchar();
	if (has("socket") && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		recv(ends[0], buffer, 1, 0);
	if (has("fifo") && !mkfifo(path, 0600))
		open(path, O_RDONLY);
	while (has("flock"))
		flock(open(path, O_CREAT, 0600), LOCK_EX);
	while (has("mutex"))
		pthread_mutex_lock(&mutex);
	if (has("stop"))
		raise(SIGSTOP);
	if (has("segv"))
		raise(SIGSEGV);
	if (has("exit"))
		_exit(1);
	if (has("oom"))
		use_up_memory();
}

/* It makes a thousand objects at once, and from then on 20 in a second. */
static void leak(void)
{
	static long began_ms, count;

	for (; count < MANY + (began_ms ? (now_ms() - began_ms) / 50 : 0); count++) {
		if (has("leak_qp"))
			make_qp();
		else if (has("leak_cq"))
			made(ibv_create_cq(pd->context, 1, NULL, NULL, 0));
		else
			made(ibv_reg_mr(pd, buffer, 1, 0));
	}
	began_ms = began_ms ?: now_ms();
}

static void *run_rounds(void *unused)
{
	int burst = number("burst", "1"), fault_round = number("round", "5");

	for (int round = 0;; round++) {
		shared->rounds[rank] = round;
		if (round == fault_round || (has("unconnected") && !round))
			misbehave();
		if (has("late"))
			usleep(number("ms", "500") * 1000);
		if (has("busy"))
			compute(number("ms", "500"));
		if (has("leak_qp") || has("leak_cq") || has("leak_mr"))
			leak();
		if (number("pace", "0"))
			usleep(number("pace", "0") * 1000);
		for (int peer = 0; peer < size; peer++) {
			for (int count = 0; sends_to(rank, peer) && count < burst; count++) {
				while (unsent[peer] >= DEPTH / 2)
					await_completion();
				post_send(peer);
			}
		}
		for (int peer = 0; peer < size; peer++)
			while (sends_to(peer, rank) && received[peer] < (round + 1L) * burst)
				await_completion();
	}
	return NULL;
}

/* The ranks take the devices of a list in turn, each with its IPv4 address. */
static struct ibv_context *open_device(struct ibv_device **all)
{
	char *names[MOST_RANKS], *rest = strdup(option("devices", "rxe0"));
	struct ibv_context *context;
	int count = 0;

	while (rest && count < MOST_RANKS)
		names[count++] = strsep(&rest, ",");
	while (*all && strcmp(ibv_get_device_name(*all), names[rank % count]))
		all++;
	context = made(ibv_open_device(made(*all)));
	for (; shared->gids[rank].raw[10] != 0xff || shared->gids[rank].raw[0]; gid_index++)
		check(ibv_query_gid(context, 1, gid_index, &shared->gids[rank]));
	gid_index--;
	return context;
}

static void run_rank(struct ibv_device **devices)
{
	struct ibv_context *context = open_device(devices);
	pthread_t worker;

	pd = made(ibv_alloc_pd(context));
	if (is("wait", "event") || is("wait", "poll"))
		channel = made(ibv_create_comp_channel(context));
	cq = made(ibv_create_cq(context, 2 * DEPTH * size, NULL, channel, 0));
	mr = made(ibv_reg_mr(pd, buffer, MOST_BYTES, IBV_ACCESS_LOCAL_WRITE));
	for (int peer = 0; peer < size; peer++) {
		bool is_used = sends_to(rank, peer) || sends_to(peer, rank);

		if (peer == rank || (!is_used && number("sparse", "0")))
			continue;
		qps[peer] = make_qp();
		shared->qpns[rank][peer] = qps[peer]->qp_num;
		for (int count = has("one_receive") ? 1 : DEPTH; count; count--)
			post_receive(peer);
	}
	pthread_barrier_wait(&shared->barrier);
	for (int peer = 0; peer < size && !has("unconnected"); peer++)
		if (qps[peer])
			connect_qp(qps[peer], peer, shared->qpns[peer][rank]);
	pthread_barrier_wait(&shared->barrier);

	/* Ranks that never sleep would starve whatever looks at them. */
	check(nice(number("nice", "0")) < 0);
	if (!number("thread", "0"))
		run_rounds(NULL);
	check(pthread_create(&worker, NULL, run_rounds, NULL));
	pthread_join(worker, NULL);
}

/* The kernel shows these very bytes in /proc/PID/environ. */
static void take_rank(void)
{
	for (char **variable = environ; *variable; variable++) {
		char *mark = strstr(*variable, "=###");

		if (mark)
			snprintf(mark + 1, 4, "%d", rank);
	}
}

static bool is_ready(void)
{
	for (int each = 0; each < size; each++) {
		bool counts = is_faulty(each) || !number("faulty", "0");

		if (counts && shared->rounds[each] < number("round", "5"))
			return false;
	}
	return true;
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = made(ibv_get_device_list(NULL));
	pthread_barrierattr_t across;

	options = argv;
	size = number("size", "4");
	check(size > MOST_RANKS || number("bytes", "0") > MOST_BYTES);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		      -1, 0);
	pthread_barrierattr_init(&across);
	pthread_barrierattr_setpshared(&across, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&shared->barrier, &across, size);
	signal(SIGCHLD, SIG_IGN);
	for (rank = 0; rank < size; rank++) {
		pid_t pid;

		shared->rounds[rank] = -1;
		pid = fork();
		if (!pid) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			take_rank();
			run_rank(devices);
		}
		dprintf(STDOUT_FILENO, "%d%c", pid, rank == size - 1 ? '\n' : ' ');
	}
	while (!is_ready())
		usleep(100000);
	dprintf(STDOUT_FILENO, "ready\n");
	pause();
}
