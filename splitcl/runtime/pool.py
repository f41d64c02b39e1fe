"""One device's buffers: reused, counted against a budget, and reclaimed from resident arrays at need."""

import weakref
from collections.abc import Sequence
from operator import attrgetter
from typing import Protocol

import pyopencl as cl

_SIZE = attrgetter("size")


class Block:
    """A buffer from the pool."""

    __slots__ = ("buffer", "size")

    def __init__(self, context: cl.Context, size: int) -> None:
        self.buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, size)
        self.size = size


class Tenant(Protocol):
    """Keeps a block between launches. Dropping the tenant frees the block."""

    block: Block
    users: int
    last_use: float

    def evict(self) -> None:
        """Save what exists nowhere else, and give up the block."""


class Pool:
    """Only the holder of the device's lock takes and gives blocks."""

    def __init__(self, context: cl.Context, most_idle: int) -> None:
        self._context = context
        self.most_idle = most_idle  # bytes that are kept between launches
        self._idle: list[Block] = []  # oldest first
        self._idle_bytes = 0
        self._lent_bytes = self._most_lent = 0
        self._tenants: weakref.WeakSet[Tenant] = weakref.WeakSet()

    @property
    def allocated(self) -> int:
        """The bytes that splitcl has on the device."""
        return self._idle_bytes + self._lent_bytes + sum(tenant.block.size for tenant in self._tenants)

    def take(
        self, sizes: Sequence[int], budget: int, *, exact: bool = False, spare: int = 0
    ) -> list[Block] | None:
        """A block for each size, or None if they do not all fit beside the blocks in use.

        Unless it must be ``exact``, an idle block will do that is up to twice as large, or ``spare`` bytes larger.
        """
        tenants = list(self._tenants)
        busy = self._lent_bytes + sum(tenant.block.size for tenant in tenants if tenant.users)
        if busy + sum(sizes) > budget:
            return None
        # A block may be larger than asked for only if that pushes no resident array out.
        slack = budget - self._lent_bytes - sum(tenant.block.size for tenant in tenants) - sum(sizes)
        slack = 0 if exact else slack
        blocks: list[Block] = []
        try:
            for size in sizes:
                most = size + max(0, min(slack, max(size, spare)))
                blocks.append(self._reuse(size, most) or self._new(size, budget))
                self._lent_bytes += blocks[-1].size
                slack -= blocks[-1].size - size
        except BaseException:
            self.give(blocks)
            raise
        return blocks

    def give(self, blocks: Sequence[Block]) -> None:
        """Take blocks back, once no command uses them. Until ``rest``, as many are kept as were in use at once."""
        self._most_lent = max(self._most_lent, self._lent_bytes)
        for block in blocks:
            self._lent_bytes -= block.size
            self._idle_bytes += block.size
            self._idle.append(block)
        self._trim(max(self.most_idle, self._most_lent))

    def rest(self) -> None:
        """A launch has ended."""
        self._most_lent = 0
        self._trim(self.most_idle)

    def house(self, tenant: Tenant) -> None:
        """Hand a taken block over to a tenant for good."""
        self._lent_bytes -= tenant.block.size
        self._tenants.add(tenant)

    def release(self, tenant: Tenant) -> None:
        self._tenants.discard(tenant)

    def shrink(self, target: int) -> None:
        """Free idle blocks, then evict the least recently used tenants, down to ``target`` bytes."""
        while self._idle and self.allocated > target:
            self._drop_oldest()
        if self.allocated > target:
            for tenant in sorted(self._tenants, key=lambda tenant: tenant.last_use):
                if not tenant.users and self.allocated > target:
                    tenant.evict()

    def _reuse(self, least: int, most: int) -> Block | None:
        """The smallest that will do, and of those the most recently used."""
        block = min((b for b in reversed(self._idle) if least <= b.size <= most), key=_SIZE, default=None)
        if block is not None:
            self._idle.remove(block)
            self._idle_bytes -= block.size
        return block

    def _new(self, size: int, budget: int) -> Block:
        self.shrink(budget - size)
        return Block(self._context, size)

    def _trim(self, most: int) -> None:
        while self._idle_bytes > most or len(self._idle) > 128:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        self._idle_bytes -= self._idle.pop(0).size
