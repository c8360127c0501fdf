/* SPDX-License-Identifier: GPL-2.0 */

#include <stdio.h>
#include <time.h>

#define ROUNDS 5

/* After a round to warm up, prints each round's nanoseconds per unit of a step. */
static void rounds(void (*step)(void), int steps, int units_per_step)
{
	for (int round = 0; round <= ROUNDS; round++) {
		struct timespec start, end;

		clock_gettime(CLOCK_MONOTONIC, &start);
		for (int i = 0; i < steps; i++)
			step();
		clock_gettime(CLOCK_MONOTONIC, &end);
		if (round)
			printf("%.1f\n", ((end.tv_sec - start.tv_sec) * 1e9 +
					  end.tv_nsec - start.tv_nsec) / steps / units_per_step);
	}
}
