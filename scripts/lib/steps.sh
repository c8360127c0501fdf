# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Runs make targets one after the other, goes on after a failure, and sums them up.

# begin_steps FOLDER: each step leaves its log there.
begin_steps() {
	LOGS=$1 BROKEN=0 OUTCOMES=()
	rm -rf "$LOGS"
	mkdir -p "$LOGS"
}

# in_background COMMAND ARG...
#
# Fills the cache on the cycles that the steps leave. Its status does not count: a step that
# needs an entry waits for it, or makes it again and shows why that fails.
in_background() {
	nice "$@" &>>"$LOGS/background" &
}

# step MAKE_ARGUMENT...
step() {
	local began=$SECONDS name=$* outcome=ok lines=2
	local log=$LOGS/${name// /-}.log
	if ! make --no-print-directory "$@" >"$log" 2>&1; then
		outcome=FAILED lines=150 BROKEN=$((BROKEN + 1))
	fi
	OUTCOMES+=("make $*: $outcome after $((SECONDS - began)) s")
	echo "== ${OUTCOMES[-1]}"
	tail -n "$lines" "$log"
}

# count WORD: the sum of that figure in the closing lines of pytest and of Rust's tests.
count() {
	cat "$LOGS"/*.log | grep -E '^(=+ .* in [0-9.]+s|test result:)' |
		grep -oE "[0-9]+ ($1)" | awk '{ sum += $1 } END { print sum + 0 }' || true
}

# Prints the summary, and fails if any step did.
end_steps() {
	local failed
	wait
	echo "== Summary after $SECONDS s; the logs are in $LOGS"
	printf '%s\n' "${OUTCOMES[@]}"
	# A step that failed outside its tests counts as one failure.
	failed=$(count 'failed|error')
	echo "$(count passed) passed, $((failed > BROKEN ? failed : BROKEN)) failed"
	((BROKEN == 0))
}
