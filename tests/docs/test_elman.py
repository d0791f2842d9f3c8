"""Short runs of two experiments in benchmarks/elman.py, against what information theory allows."""

import math
import runpy

import pytest
from project import ROOT

Figure = pytest.importorskip("matplotlib.figure").Figure
ELMAN = runpy.run_path(str(ROOT / "benchmarks" / "elman.py"))


def test_temporal_xor_makes_every_third_bit_free():
    bits = ELMAN["xor"](Figure(), steps=800)
    assert bits["third"] < 0.1
    assert [bits["first"], bits["second"]] == pytest.approx([1, 1], abs=0.05)
    assert bits["mean"] == pytest.approx(2 / 3, abs=0.03)


def test_vowels_are_free_and_consonants_are_a_choice_of_three():
    bits = ELMAN["letters"](Figure(), steps=200)
    assert bits["vowels"] < 0.03
    assert bits["consonants"] == pytest.approx(math.log2(3), abs=0.05)
    assert bits["mean"] == pytest.approx(math.log2(3) / 3, abs=0.03)
