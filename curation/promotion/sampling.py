"""Draws samples and assigns splits, in a way that looks random but is repeatable."""

import hashlib
from collections.abc import Mapping


def draw(seed: int, text: str) -> float:
    """A number from 0 up to 1."""
    digest = hashlib.blake2b(f"{seed}:{text}".encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


def split_of(input_hash: str, shares: Mapping[str, float]) -> tuple[str, ...]:
    """It depends on nothing but the input and the shares: not on their order, nor on a seed."""
    if not shares:
        return ()
    point = int(input_hash[:12], 16) / 16**12 * sum(shares.values())
    for name in sorted(shares):
        point -= shares[name]
        if point < 0:
            break
    return (name,)
