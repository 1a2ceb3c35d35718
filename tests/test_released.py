"""The files in ``released`` were written by version 0.1.0. They must open whole, and stay accepted."""

import json
import tomllib
from pathlib import Path

import pytest

import adambounds as ab

FOLDER = Path(__file__).parent / "released"


@pytest.mark.parametrize("name", ["preset", "large_grad_norm", "least_squares"])
def test_a_stored_setting_opens_whole(name):
    path = FOLDER / f"{name}.toml"
    stored = tomllib.loads(path.read_text())
    assert stored.pop("format") == 1
    assert {key: str(value) for key, value in ab.load_setting(path).given().items()} == stored


@pytest.mark.parametrize("name", ["basic", "joint", "logarithmic", "tuned", "huge"])
def test_a_stored_certificate_opens_whole_and_is_accepted(name):
    path = FOLDER / f"{name}.json"
    certificate = ab.load_certificate(path)
    assert json.loads(certificate.to_json()) == json.loads(path.read_text())
    assert ab.recheck(certificate).accepted
