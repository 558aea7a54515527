"""Three ways to keep things in order, in arrays: a heap, a tournament tree and a linked queue."""

import numpy as np

from tco.arrays import Ints
from tco.sim.kernel.jit import Record, Records, at, inlined
from tco.sim.kernel.records import NONE

_ONE = at(1)


@inlined
def heap_push(heap: Ints, size: int, key: int) -> None:
    place = size
    while place > 0 and heap[at((place - 1) >> 1)] > key:
        heap[at(place)] = heap[at((place - 1) >> 1)]
        place = (place - 1) >> 1
    heap[at(place)] = key


@inlined
def heap_remove(heap: Ints, size: int, place: int) -> None:
    """Sink the hole to a leaf, which needs no unpredictable branch, then fill it with the last key."""
    last = size - 1
    child = 2 * place + 1
    while child < last:
        child += heap[at(child + 1)] < heap[at(child)]
        heap[at(place)] = heap[at(child)]
        place = child
        child = 2 * place + 1
    if place < last:
        heap_push(heap, place, heap[at(last)])


@inlined
def tree_set(tree: Ints, leaf: int, key: int) -> None:
    """Each node holds the least key below it; the root is node 1."""
    node = at((len(tree) >> 1) + leaf)
    tree[node] = key
    while node > _ONE:
        key = min(key, tree[node ^ _ONE])
        node >>= _ONE
        tree[node] = key


@inlined
def alarm_set(alarms: Records, owner: int, at_s: float) -> None:
    """The same tree for times, each with its owner. Positive floats sort as their bits do, which needs no branch."""
    node = at((len(alarms) >> 1) + owner)
    bits = np.float64(at_s).view(np.int64)
    alarms[node].bits = bits
    while node > _ONE:
        other = alarms[node ^ _ONE]
        gap = np.int64(np.uint64(other.bits) - np.uint64(bits))  # if signed, LLVM sees a `min` and makes it a branch
        is_sooner = gap >> 63
        owner ^= (owner ^ other.owner) & is_sooner
        bits += gap & is_sooner
        node >>= _ONE
        alarms[node].bits, alarms[node].owner = bits, owner


@inlined
def alarm_s(alarms: Records, node: int) -> float:
    return float(np.int64(alarms[node].bits).view(np.float64))


@inlined
def queue_push(queue: Record, requests: Records, slot: int) -> None:
    requests[at(slot)].next = NONE
    if queue.head == NONE:
        queue.head = slot
    else:
        requests[queue.tail].next = slot
    queue.tail = slot


@inlined
def queue_pop(queue: Record, requests: Records) -> int:
    slot: int = queue.head
    queue.head = requests[at(slot)].next
    return slot


@inlined
def queue_push_front(queue: Record, requests: Records, slot: int) -> None:
    if queue.head == NONE:
        queue.tail = slot
    requests[at(slot)].next, queue.head = queue.head, slot


@inlined
def queue_remove(queue: Record, requests: Records, slot: int) -> None:
    """It is looked for from the head, where it nearly always is."""
    if queue.head == slot:
        queue_pop(queue, requests)
        return
    before = queue.head
    while requests[at(before)].next != slot:
        before = requests[at(before)].next
    requests[at(before)].next = requests[at(slot)].next
    if queue.tail == slot:
        queue.tail = before


@inlined
def scramble(number: int) -> int:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014), cut to 63 bits: a hash, and a draw from a counter."""
    bits = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> _ONE))
