// SPDX-License-Identifier: GPL-2.0
/*
 * stall COMMAND...
 *
 * Runs the command at normal priority with no output, and meanwhile wakes every
 * 100 microseconds at its own. Prints the most nanoseconds that it was late.
 */

#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PERIOD 100000

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv)
{
	long long worst = 0;
	int status;
	pid_t child;

	if (argc < 2)
		errx(2, "usage: stall COMMAND...");
	child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child) {
		if (!sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){}) &&
		    freopen("/dev/null", "w", stdout))
			execvp(argv[1], argv + 1);
		err(1, "%s", argv[1]);
	}
	while (!waitpid(child, &status, WNOHANG)) {
		long long due = now() + PERIOD, late;

		nanosleep(&(struct timespec){ .tv_nsec = PERIOD }, NULL);
		late = now() - due;
		if (late > worst)
			worst = late;
	}
	if (status)
		errx(1, "%s failed", argv[1]);
	printf("%lld\n", worst);
	return 0;
}
