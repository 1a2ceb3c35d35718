"""Random streams: one xoshiro256 generator (Blackman and Vigna) for each seed, run and coordinate."""

import numpy as np

from adambounds.simulation.compiler.simd import Lanes, Memory

STATE = 4  # words
_COORDINATE_BITS = 20


def seed_streams(seed: int, runs: range, width: int) -> np.ndarray:
    """The generators' states, of shape (4, width, len(runs)), by SplitMix64 on distinct counters."""
    run = np.arange(runs.start, runs.stop, dtype=np.uint64)
    counter = run << _COORDINATE_BITS | np.arange(width, dtype=np.uint64)[:, None]
    keys = np.random.SeedSequence(seed).generate_state(4, np.uint64)
    state = counter * 0x9E3779B97F4A7C15 + keys[:, None, None]
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> shift
        state *= factor
    return state ^ state >> 31


def next_word(state: Memory, stride: int, scrambled: bool = False) -> Lanes:
    """Advance a state whose words lie ``stride`` apart. This is xoshiro256+ or, if scrambled, ++."""
    s0, s1, s2, s3 = (state[k * stride] for k in range(STATE))
    total, s2, s3 = s0 + s3, s2 ^ s0, s3 ^ s1
    word = (total << 23 | total >> 41) + s0 if scrambled else total
    for k, part in enumerate((s0 ^ s3, s1 ^ s2, s2 ^ s1 << 17, s3 << 45 | s3 >> 19)):
        state[k * stride] = part
    return word


def one_to_two(word: Lanes) -> Lanes:
    """The top 52 bits of a traced word, as a float that is uniform on [1, 2)."""
    return (word >> 12 | 1023 << 52).reinterpreted()
