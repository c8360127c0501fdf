// SPDX-License-Identifier: GPL-2.0
/* Not linked: its debug information holds the types for check-layouts. */

#include "kernel/trace/trace.h"
#include "net/netlink/af_netlink.h"

#include "bindings.h"
