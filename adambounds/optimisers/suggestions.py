"""Covered settings near an optimiser's own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby

from adambounds.errors import InputError
from adambounds.optimisers.candidate import Candidate
from adambounds.setting import Setting
from adambounds.theorems.request import read_request
from adambounds.theorems.result import Result
from adambounds.theorems.theorem import Theorem


def nearest(candidate: Candidate, setting: Setting, criterion: str | None) -> Result | None:
    """The covered settings that keep the lr, with the fewest other changes."""
    return first_useful(_results(candidate, setting, criterion, [(), ("v_init",)], keep_lr=True))


def best(candidate: Candidate, setting: Setting, criterion: str | None) -> Result | None:
    """The covered settings with the best lr and v_init. The momentum gives way only if it must.

    The family gives way if its bound is not below half the initial squared gradient norm.
    """
    tunings = [("lr", "v_init"), ("lr", "v_init", "beta1")]
    passed_over = []
    for result in _results(candidate, setting, criterion, tunings, keep_lr=False):
        if result.printed_bound * 2 < setting.steepest_start**2:
            return result
        passed_over.append(result)
    return first_useful(passed_over)


def _results(
    candidate: Candidate,
    setting: Setting,
    criterion: str | None,
    tunings: list[tuple[str, ...]],
    keep_lr: bool,
) -> Iterator[Result]:
    """For each family of algorithms, closest first: its least bound under the first tuning that has one."""
    for _, members in groupby(candidate.closest_theorems(), lambda theorem: theorem.identity.family):
        theorems = list(members)
        for tune in tunings:
            asked = (_ask(theorem, candidate, setting, criterion, tune, keep_lr) for theorem in theorems)
            if found := [result for result in asked if result and result.guaranteed]:
                alike = [result for result in found if result.claim == found[-1].claim]
                yield min(alike, key=lambda result: result.printed_bound)
                break


def _ask(
    theorem: Theorem,
    candidate: Candidate,
    setting: Setting,
    criterion: str | None,
    tune: tuple[str, ...],
    keep_lr: bool,
) -> Result | None:
    try:
        setting, options = theorem.identity.family.question(candidate.algorithm, setting)
    except InputError:  # the family has no member with these hyperparameters, so some must be tuned
        if not set(tune) & set(theorem.tunable):
            return None
        options = {"lr": candidate.algorithm.lr}
    if not keep_lr:
        options = options | {"lr": None}
    return theorem.ask(setting, read_request(criterion, tune=tune, **options))


def first_useful(results: Iterable[Result]) -> Result | None:
    """The first that is not vacuous, or else the first."""
    first = None
    for result in results:
        if not result.vacuous:
            return result
        first = first or result
    return first
