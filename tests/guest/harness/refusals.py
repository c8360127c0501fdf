# SPDX-License-Identifier: GPL-2.0
"""Verbs that the kernel refuses. Each case yields the call, then what the fault must say."""

import ctypes
import errno
import fcntl
import mmap
import os
import resource
import struct

import pytest
from pyverbs import enums as e
from pyverbs import mem_alloc
from pyverbs.addr import AH, GID, AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QPAttr
from pyverbs.srq import SrqAttr

from harness import links
from harness.job import become
from harness.verbs import FULL_ACCESS, RC, UD, mapping, pinned_bytes

MIB, PAGE = 1 << 20, mmap.PAGESIZE
NOBODY = 65534
READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
TO_INIT = e.IBV_QP_STATE | e.IBV_QP_PKEY_INDEX | e.IBV_QP_PORT
# rxe's own figure, which no verb tells.
RXE_MAX_INLINE = 512
COMMANDS = {"dealloc_pd": 4, "create_ah": 5, "reg_mr": 9, "dereg_mr": 13, "create_cq": 18}
COMMANDS |= {"resize_cq": 19, "destroy_cq": 20, "destroy_qp": 27, "destroy_srq": 35}
RDMA_VERBS_IOCTL = 0xC0181B01
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def command(device, name, layout, *values):
    """Asks uverbs directly, where pyverbs or the library would put the request right first."""
    answer = ctypes.create_string_buffer(64)
    leading = () if name in ("dealloc_pd", "dereg_mr") else (ctypes.addressof(answer),)
    body = struct.pack("=" + "Q" * len(leading) + layout, *leading, *values)
    header = struct.pack("IHH", COMMANDS[name], 2 + len(body) // 4, len(leading) * 16)
    return lambda: os.write(device.context.cmd_fd, header + body)


def fault(cause, detail, code, **figures):
    return {"cause": cause, "detail": detail, "info": {"errno": code, **figures}}


def over(cause, field, value, limit):
    return fault(cause, "over_limit", errno.EINVAL, field=field, value=value, limit=limit)


def limit_memory(limit):
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit))
    become(NOBODY)


@case
def memlock(device):
    limit_memory(8 * MIB)
    device.mr(3 * MIB), device.mr(3 * MIB)
    yield lambda: device.mr(3 * MIB)
    figures = {"len": 3 * MIB, "pinned": pinned_bytes(), "limit": 8 * MIB}
    yield fault("reg_mr", "memlock", errno.ENOMEM, **figures)


@case
def memlock_of_zero(device):
    limit_memory(0)
    yield device.mr
    yield fault("reg_mr", "memlock", errno.EPERM, limit=0)


@case
def unmapped(device):
    # Root is exempt from this limit, so it is not the reason.
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (PAGE, PAGE))
    with mapping(4 * PAGE, READ_WRITE) as address:
        mem_alloc.munmap(address + 2 * PAGE, PAGE)
        yield lambda: device.mr(4 * PAGE, address=address)
        yield fault("reg_mr", "unmapped", errno.EFAULT, len=4 * PAGE, offset=2 * PAGE)


@case
def read_only(device):
    with mapping(PAGE, mmap.PROT_READ) as address:
        device.mr(PAGE, e.IBV_ACCESS_REMOTE_READ, address=address)
        yield lambda: device.mr(PAGE, address=address)
        yield fault("reg_mr", "read_only", errno.EFAULT, offset=0, access=hex(FULL_ACCESS))


@case
def no_access(device):
    with mapping(PAGE, 0) as address:
        yield lambda: device.mr(PAGE, 0, address=address)
        yield fault("reg_mr", "no_access", errno.EFAULT)


@case
def remote_write_without_local_write(device):
    yield lambda: device.mr(access=e.IBV_ACCESS_REMOTE_WRITE)
    yield fault("reg_mr", "access_flags", errno.EINVAL, access="0x2")


@case
def the_same_by_ioctl(device):
    """Debian's libibverbs does not use UVERBS_METHOD_REG_MR yet."""
    start, keys = device.mr().buf, ctypes.create_string_buffer(8)
    # By id, the length and the value: the MR, its PD, iova, address, length, access, and two keys.
    given = {0: (0, 0), 1: (0, device.pd.handle), 3: (8, start), 4: (8, start), 5: (8, 64)}
    given |= {6: (4, 2), 9: (4, ctypes.addressof(keys)), 10: (4, ctypes.addressof(keys) + 4)}
    body = b"".join(struct.pack("HHH2xQ", n, size, 1, value) for n, (size, value) in given.items())
    mr_object, method, rxe = 7, 5, 14
    request = struct.pack("HHHH8xI4x", 24 + len(body), mr_object, method, len(given), rxe) + body
    yield lambda: fcntl.ioctl(device.context.cmd_fd, RDMA_VERBS_IOCTL, bytearray(request))
    yield fault("reg_mr", "access_flags", errno.EINVAL, access="0x2", len=64)


@case
def the_same_in_a_rereg(device):
    mr = device.mr()
    yield lambda: device.reregister(mr, e.IBV_REREG_MR_CHANGE_ACCESS, access=8)
    yield fault("rereg_mr", "access_flags", errno.EINVAL, access="0x8")


@case
def iova_elsewhere_in_its_page(device):
    start = device.mr().buf
    yield command(device, "reg_mr", "QQQII", start, 64, start + 8, device.pd.handle, 1)
    yield fault("reg_mr", "iova_offset", errno.EINVAL, len=64)


@case
def empty_mr(device):
    yield command(device, "reg_mr", "QQQII", PAGE, 0, PAGE, device.pd.handle, 1)
    yield fault("reg_mr", "zero_size", errno.EINVAL, field="length")


@case
def no_such_pd(device):
    start = device.mr().buf
    yield command(device, "reg_mr", "QQQII", start, 64, start, 999, 1)
    yield fault("reg_mr", "unknown", errno.ENOENT, len=64)


@case
def inline_data(device):
    device.endpoint(max_inline_data=RXE_MAX_INLINE)
    yield lambda: device.endpoint(max_inline_data=2048)
    yield over("create_qp", "max_inline_data", 2048, RXE_MAX_INLINE)


@case
def receive_sge(device):
    limit = device.context.query_device().max_sge
    yield lambda: device.endpoint(max_send_sge=limit, max_recv_sge=limit + 1)
    yield over("create_qp", "max_recv_sge", limit + 1, limit)


@case
def send_requests(device):
    limit = device.context.query_device().max_qp_wr
    yield lambda: device.endpoint(max_send_wr=limit + 1)
    yield over("create_qp", "max_send_wr", limit + 1, limit)


@case
def cq_too_large(device):
    limit = device.context.query_device().max_cqe
    yield lambda: device.cq(limit + 1)
    yield over("create_cq", "cqe", limit + 1, limit)


@case
def completion_vector(device):
    count = device.context.num_comp_vectors
    yield lambda: CQ(device.context, 4, None, None, count)
    yield over("create_cq", "comp_vector", count, count - 1)


@case
def empty_cq_by_write(device):
    yield command(device, "create_cq", "QIIiI", 0, 0, 0, -1, 0)
    yield fault("create_cq", "zero_size", errno.EINVAL, field="cqe")


@case
def cq_resized_too_far(device):
    cq, limit = device.cq(), device.context.query_device().max_cqe
    yield lambda: cq.resize(limit + 1)
    yield over("resize_cq", "cqe", limit + 1, limit)


@case
def srq_too_large(device):
    limit = device.context.query_device().max_srq_wr
    yield lambda: device.srq(limit + 1)
    yield over("create_srq", "max_wr", limit + 1, limit)


@case
def srq_limit(device):
    srq = device.srq(15)
    srq.modify(SrqAttr(srq_limit=15), e.IBV_SRQ_LIMIT)
    yield lambda: srq.modify(SrqAttr(srq_limit=16), e.IBV_SRQ_LIMIT)
    yield over("modify_srq", "srq_limit", 16, 15)


@case
def reads_outstanding(device):
    endpoint, limit = device.endpoint(), device.context.query_device().max_qp_init_rd_atom
    yield lambda: endpoint.connect(max_rd_atomic=255)
    yield over("modify_qp", "max_rd_atomic", 255, limit) | {"qpn": endpoint.qpn}


@case
def reset_to_rts(device):
    endpoint = device.endpoint()
    yield lambda: endpoint.move_to(e.IBV_QPS_RTS)
    states = {"from": "RESET", "to": "RTS", "type": "RC"}
    yield fault("modify_qp", "bad_transition", errno.EINVAL, **states) | {"qpn": endpoint.qpn}


@case
def no_such_state(device):
    endpoint = device.endpoint()
    yield lambda: endpoint.move_to(9)
    yield fault("modify_qp", "bad_transition", errno.EINVAL, to=9) | {"qpn": endpoint.qpn}


@case
def attributes_missing(device):
    endpoint = device.endpoint().connect(until=e.IBV_QPS_RTR)
    mask = e.IBV_QP_STATE | e.IBV_QP_SQ_PSN | e.IBV_QP_RETRY_CNT | e.IBV_QP_MAX_QP_RD_ATOMIC
    yield lambda: endpoint.qp.modify(QPAttr(qp_state=e.IBV_QPS_RTS), mask)
    figures = {"missing": "TIMEOUT|RNR_RETRY", "forbidden": None}
    yield fault("modify_qp", "missing_attr", errno.EINVAL, **figures)


@case
def attribute_of_another_transport(device):
    endpoint = device.endpoint(UD)
    mask = TO_INIT | e.IBV_QP_QKEY | e.IBV_QP_ACCESS_FLAGS
    yield lambda: endpoint.qp.modify(QPAttr(qp_state=e.IBV_QPS_INIT), mask)
    yield fault("modify_qp", "forbidden_attr", errno.EINVAL, forbidden="ACCESS_FLAGS", missing=None)


@case
def port_zero(device):
    endpoint, attr = device.endpoint(), QPAttr(qp_state=e.IBV_QPS_INIT, port_num=0)
    yield lambda: endpoint.qp.modify(attr, TO_INIT | e.IBV_QP_ACCESS_FLAGS)
    yield fault("modify_qp", "bad_port", errno.EINVAL, port=0) | {"qpn": endpoint.qpn}


@case
def privileged_qkey(device):
    endpoint = device.endpoint(UD)
    become(NOBODY)
    yield lambda: endpoint.connect(qkey=0x8001_0000)
    yield fault("modify_qp", "privileged_qkey", errno.EPERM)


@case
def empty_gid_index(device):
    endpoint = device.endpoint()
    yield lambda: endpoint.connect(gid_index=7)
    yield fault("modify_qp", "no_sgid", errno.ENODATA, sgid_idx=7, sgid=None)


@case
def ipv4_from_a_link_local_gid(device):
    endpoint = device.endpoint()
    yield lambda: endpoint.connect(gid_index=0)
    yield fault("modify_qp", "address_family", errno.EINVAL, sgid_idx=0)


@case
def another_subnets_rail(device):
    endpoint = device.endpoint()
    yield lambda: endpoint.connect(address="203.0.113.9", dest_qpn=77)
    ends = {"sgid": f"::ffff:{device.link.address}", "dgid": "::ffff:203.0.113.9"}
    peer = {"peer": ends["dgid"], "peer_qpn": 77, "qpn": endpoint.qpn}
    yield fault("modify_qp", "unreachable", errno.ETIMEDOUT, **ends) | peer


@case
def lid_on_roce(device):
    endpoint = device.endpoint(RC).connect(until=e.IBV_QPS_INIT)
    attr = QPAttr(port_num=1)
    attr.ah_attr = AHAttr(dlid=1, port_num=1)
    yield lambda: endpoint.qp.to_rtr(attr)
    yield fault("modify_qp", "no_grh", errno.EINVAL)


def ah(device, port, is_global, index, address=None):
    dgid = bytes.fromhex(links.gid(address or device.link.address).replace(":", ""))
    values = (0, device.pd.handle, dgid, index, 64, is_global, port)
    return command(device, "create_ah", "QI4x16s4xBB2x5xBBx", *values)


@case
def ah_without_a_grh(device):
    yield ah(device, 1, 0, 0)
    yield fault("create_ah", "no_grh", errno.EINVAL)


@case
def ah_on_port_two(device):
    yield ah(device, 2, 1, device.gid_index)
    yield fault("create_ah", "bad_port", errno.EINVAL, port=2)


@case
def ah_from_an_empty_gid_to_itself(device):
    """It differs from UCX's search of the table only in its marks."""
    route = GlobalRoute(dgid=GID(), sgid_index=9, hop_limit=255)
    yield lambda: AH(device.pd, attr=AHAttr(is_global=1, gr=route, port_num=1))
    yield fault("create_ah", "no_sgid", errno.ENODATA)


@case
def ah_to_nobody(device):
    route = GlobalRoute(dgid=GID(links.gid("192.0.2.77")), sgid_index=device.gid_index)
    yield lambda: AH(device.pd, attr=AHAttr(is_global=1, gr=route, port_num=1))
    yield fault("create_ah", "unreachable", errno.ETIMEDOUT) | {"peer": "::ffff:192.0.2.77"}


# Handles are given out in order, so the one before an MR's is that of the object before it.
@case
def cq_in_use(device):
    cq, handle = device.cq(), device.mr().handle - 1
    users = [device.endpoint(send_cq=cq) for _ in range(3)]
    yield command(device, "destroy_cq", "I4x", handle)
    cqn = users[0].attributes()["tx_cq_id"]
    yield fault("destroy_cq", "busy", errno.EBUSY, users=3, id=cqn)


@case
def pd_in_use(device):
    device.mr(), device.mr()
    yield command(device, "dealloc_pd", "I", device.pd.handle)
    yield fault("dealloc_pd", "busy", errno.EBUSY, users=2)


@case
def srq_in_use(device):
    srq, handle = device.srq(), device.mr().handle - 1
    device.endpoint(srq=srq)
    yield command(device, "destroy_srq", "I4x", handle)
    yield fault("destroy_srq", "busy", errno.EBUSY, users=1)


@case
def qp_in_a_group(device):
    endpoint = device.endpoint(UD)
    with endpoint.in_group("239.1.1.1"):
        yield command(device, "destroy_qp", "I4x", endpoint.mr.handle + 1)
        yield fault("destroy_qp", "busy", errno.EBUSY) | {"qpn": endpoint.qpn}


@case
def mr_with_a_window(device):
    endpoint, _ = device.pair()
    mr = device.mr(access=FULL_ACCESS | e.IBV_ACCESS_MW_BIND)
    endpoint.bind_window(mr, 64, e.IBV_ACCESS_REMOTE_READ)
    yield command(device, "dereg_mr", "I", mr.handle)
    yield fault("dereg_mr", "busy", errno.EINVAL, users=1)


def refused(steps):
    call = next(steps)
    with pytest.raises((PyverbsRDMAError, OSError)) as error:
        call()
    # pyverbs does not always pass the number on.
    yield getattr(error.value, "errno", None) or error.value.error_code, next(steps)
