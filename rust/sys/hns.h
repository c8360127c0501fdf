/* SPDX-License-Identifier: GPL-2.0 */
/* The hns driver's structures. The hardware's contexts are in rust/diag/hns/layout.rs. */

#include "drivers/infiniband/hw/hns/hns_roce_device.h"
