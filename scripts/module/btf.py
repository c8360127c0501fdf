# SPDX-License-Identifier: GPL-2.0
"""Reads layouts from BTF, as the kernel's Documentation/bpf/btf.rst describes it.

pahole's listings would not do: they omit anonymous enums, which hold most of the constants.
"""

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

INT, PTR, ARRAY, STRUCT, UNION, ENUM, FWD, TYPEDEF, VOLATILE, CONST, RESTRICT = range(1, 12)
FUNC, FUNC_PROTO, VAR, DATASEC, FLOAT, DECL_TAG, TYPE_TAG, ENUM64 = range(12, 20)
ALIASES = (TYPEDEF, VOLATILE, CONST, RESTRICT, TYPE_TAG)
# The bytes that follow a type: once, and for each of its items.
TRAILER = {INT: 4, ARRAY: 12, VAR: 4, DECL_TAG: 4}
ITEM = {STRUCT: 12, UNION: 12, ENUM: 8, FUNC_PROTO: 8, DATASEC: 12, ENUM64: 12}

# Facts about a type, in words. Two types are alike if these are.
Layout = list[str]


class Type(NamedTuple):
    name: int
    kind: int
    has_bit_fields: bool
    size_or_type: int
    data: bytes


class Btf:
    def __init__(self, data: bytes, base: "Btf | None" = None) -> None:
        """A module's BTF continues the numbering of its `base`."""
        header, types, types_size, strings, strings_size = struct.unpack_from("<4x5I", data)
        self.strings: bytes = base.strings if base else b""
        self.strings += data[header + strings :][:strings_size]
        self.types: list[Type] = list(base.types) if base else [Type(0, 0, False, 0, b"")]
        self.first = len(self.types)
        at = header + types
        while at < header + types + types_size:
            name, info, size_or_type = struct.unpack_from("<3I", data, at)
            kind = info >> 24 & 0x7F
            start = at + 12
            at = start + TRAILER.get(kind, 0) + ITEM.get(kind, 0) * (info & 0xFFFFFF)
            self.types.append(Type(name, kind, bool(info >> 31), size_or_type, data[start:at]))

    def layouts(self, wanted: Callable[[str], bool]) -> Iterator[tuple[str, Layout]]:
        """Each of its own structures, unions and enumerators whose name is wanted."""
        for type_ in self.types[self.first :]:
            if type_.kind in (STRUCT, UNION) and wanted(name := self._string(type_.name)):
                keyword = "struct" if type_.kind == STRUCT else "union"
                yield f"{keyword} {name}", [*self._members(type_), f"{type_.size_or_type} bytes"]
            elif type_.kind in (ENUM, ENUM64):
                for item in struct.iter_unpack("<Ii" if type_.kind == ENUM else "<Iq", type_.data):
                    if wanted(name := self._string(item[0])):
                        yield name, [f"the value {item[1]}"]

    def _string(self, offset: int) -> str:
        return self.strings[offset : self.strings.index(0, offset)].decode()

    def _resolve(self, number: int) -> Type:
        type_ = self.types[number]
        return self._resolve(type_.size_or_type) if type_.kind in ALIASES else type_

    def _size(self, type_: Type) -> int:
        if type_.kind == ARRAY:
            element, _, count = map(int, struct.unpack("<3I", type_.data))
            return count * self._size(self._resolve(element))
        return 8 if type_.kind == PTR else type_.size_or_type

    def _members(self, outer: Type, path: str = "", start: int = 0) -> Iterator[str]:
        for name, number, offset in struct.iter_unpack("<3I", outer.data):
            member, label = self._resolve(number), path + self._string(name)
            width, offset = divmod(offset, 1 << 24) if outer.has_bit_fields else (0, offset)
            byte, bit = divmod(start + offset, 8)
            if member.kind in (STRUCT, UNION) and not member.name:
                yield from self._members(member, f"{label}." if name else path, start + offset)
            elif width:
                yield f"{label} ({width} bits at {byte}:{bit})"
            else:
                yield f"{label} ({self._size(member)} bytes at {byte})"
