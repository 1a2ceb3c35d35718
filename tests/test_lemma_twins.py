"""A quick slice of the true lemmas and false twins in benchmarks/lemmas.py."""

import importlib
from dataclasses import asdict
from pathlib import Path

import pytest

import adambounds as ab


@pytest.fixture(scope="module")
def pairs():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
        return importlib.import_module("lemmas").PAIRS


@pytest.mark.parametrize("name", ["inverse-root", "self-bounding", "correction-size"])
def test_a_true_lemma_passes(pairs, name):
    lemma, _ = pairs[name]
    assert ab.assert_lemma(**asdict(lemma)).passed


@pytest.mark.parametrize(
    "name",
    [
        "inverse-root",
        "self-bounding",
        "correction-size",
        "abel",
        "adam-log",
        "ordered-betas",
        "amsgrad-telescope",
        "momentum-energy",
        "rmsprop-step",
    ],
)
def test_a_false_twin_is_refuted(pairs, name):
    _, twin = pairs[name]
    with pytest.raises(AssertionError, match="refuted"):
        ab.assert_lemma(**asdict(twin))
