"""`assay.qualify`, on Python callables. The clock moves only when a side spends time."""

import dataclasses
import importlib.util
import os
import signal
import sys

import numpy as np
import pytest
from assay import qualify
from assay.qualify import Plan, Side
from conftest import ROOT


class Clock:
    now = 0.0

    def __call__(self):
        return self.now

    def taking(self, seconds, work):
        def side(*arguments):
            self.now += seconds
            return work(*arguments)

        return side


def compare(baseline, candidate, **settings):
    """The candidate takes half the time, so only a fault can keep it from winning."""
    clock = Clock()
    plan = Plan(clock.taking(1, baseline), clock.taking(0.5, candidate), **settings)
    return qualify.compare(plan, clock=clock)


def assert_disqualified(record, phrase):
    assert record.verdict == "disqualified"
    assert phrase in record.reason


@dataclasses.dataclass
class State:
    carry: np.ndarray
    history: list


def nested(x, error=0.0):
    return {"loss": x.sum(), "gradient": (x, 2 * x + error), "state": State(x[::-1], [1, 2])}


def test_every_part_of_a_result_is_gated():
    record = compare(nested, nested, inputs=np.arange, sizes=[3, 5], rotate=False)
    assert (record.verdict, record.ratio, record.interval) == ("faster", 0.5, (0.5, 0.5))
    names = [check["output"] for check in record.cases[0]["checks"]]
    assert names == ["gradient.0", "gradient.1", "loss", "state.carry", "state.history"]
    assert record.cases[0]["inputs_sha256"] != record.cases[1]["inputs_sha256"]

    settings = {"inputs": np.ones(4), "gate": "atol=1e-6"}
    assert_disqualified(compare(nested, lambda x: nested(x, 0.1), **settings), "'gradient.1'")
    loose = {"gradient.*": "atol=0.2"}
    assert compare(nested, lambda x: nested(x, 0.1), gates=loose, **settings).verdict == "faster"
    assert_disqualified(compare(nested, nested, gates={"grad": "ulp=1"}, **settings), "'grad'")


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (1.0, float("nan")),
        (2**80, 2**80 + 1),
        ([-1, 2**63 + 1], [-1, 2**63 + 2]),
        ("abc", "abd"),
        (["a", 1], ["a", 2]),
        (np.array(["ab"]), np.array(["ac"])),
        (np.ma.array([0, 0], mask=[0, 1]), np.ma.array([0, 0], mask=[1, 0])),
        (np.array([(1, 2.0)], "i1,f8"), np.array([(1, 3.0)], "i1,f8")),
        (np.ones((2, 3), ">f4").T, np.ones((2, 3), "f4")),
        (np.float16(1), np.nextafter(np.float16(1), np.float16(2))),
        (np.ones(2), None),
    ],
)
def test_values_of_many_kinds(right, wrong):
    assert compare(lambda: right, lambda: right).verdict == "faster"
    assert compare(lambda: right, lambda: wrong).verdict == "disqualified"


def test_every_float16_is_read_as_numpy_reads_it():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    record = compare(lambda: values.astype(float), lambda: values, gate="atol=0")
    assert record.verdict == "faster"
    assert "NaN at the same places" in record.warnings[0]


def test_a_lazy_result_is_no_result():
    assert_disqualified(compare(lambda: [1], lambda: iter([1])), "cannot be gated")


def test_an_unwritten_array_cannot_inherit_the_baselines_memory():
    def baseline(size):
        return (np.full(size, 0.123) + np.zeros(size)).copy()

    assert_disqualified(compare(baseline, np.empty, sizes=[97]), "'result'")


def test_work_in_place_is_gated_and_always_gets_its_original_input():
    seen = []

    def sort(values):
        seen.append(values[0])
        values.sort()

    for original in (np.array([3, 1, 2]), [3, 1, 2]):
        assert compare(sort, sort, inputs=original).verdict == "faster"
        assert original[0] == 3
        assert_disqualified(compare(sort, len, inputs=original), "did not write 'inputs.0'")
    assert set(seen) == {3}
    spoiled = compare(lambda x: x.sum(), lambda x: (x.sum(), x.fill(0))[0], inputs=np.ones(2))
    assert_disqualified(spoiled, "wrote 'inputs.0'")


@pytest.mark.parametrize(("rotate", "many"), [(True, True), (False, False)])
def test_inputs_are_rotated(rotate, many):
    arrays = []
    compare(arrays.append, arrays.append, inputs=np.ones(2**14), gate=None, rotate=rotate)
    assert (len(set(map(id, arrays))) > 8) == many


def test_faults_are_recorded_and_not_raised():
    def absent(*_):
        raise qualify.Unavailable("no GPU")

    assert_disqualified(compare(int, lambda: 1 / 0), "raised ZeroDivisionError")
    assert_disqualified(compare(int, sys.exit), "raised SystemExit")
    assert_disqualified(compare(int, lambda: qualify.fell_back("to NumPy") or 0), "to NumPy")
    assert_disqualified(compare(int, int, timeout_s=0.75), "past its limit")
    assert compare(int, absent).verdict == compare(int, int, inputs=absent).verdict == "not run"


def test_stages_and_backends():
    clock = Clock()

    def side(transfer, kernel):
        def run():
            qualify.ran_on("cpu")
            for name, seconds in (("transfer", transfer), ("kernel", kernel)):
                with qualify.stage(name):
                    clock.now += seconds
            return 1

        return run

    assert side(1, 1)() == 1
    plan = Plan(side(1, 1), Side(side(2, 0.5), backend="cpu"), stage="kernel")
    record = qualify.compare(plan, clock=clock)
    ratios = {name: stage["ratio"] for name, stage in record.cases[0]["stages"].items()}
    assert ratios == {"kernel": 0.5, "transfer": 2, "whole": 1.25}
    assert record.verdict == "faster"
    plan.candidate.backend = "cuda"
    assert_disqualified(qualify.check(plan), "ran on cpu, not cuda")


def test_a_frozen_plan_notices_edits(tmp_path):
    source = tmp_path / "kernels.py"
    source.write_text("def one():\n    return 1\n")
    spec = importlib.util.spec_from_file_location("kernels", source)
    kernels = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(kernels)
    plan = Plan(kernels.one, lambda: 1)
    frozen = qualify.Manifest(qualify.freeze(plan).json)
    assert qualify.check(plan, frozen, record=tmp_path).verdict == "passed"

    looser = dataclasses.replace(plan, gate="atol=1")
    assert_disqualified(qualify.compare(looser, frozen), "from bitwise to atol=1")
    source.write_text("def one():\n    return 2\n")
    assert_disqualified(qualify.compare(plan, frozen), "kernels.py has changed")
    (change,) = qualify.load(tmp_path / "record.json").verify()
    assert "kernels.py" in change


def test_ctrl_c_keeps_what_was_measured(tmp_path):
    clock = Clock()

    def candidate(size):
        if size == 2:
            os.kill(os.getpid(), signal.SIGINT)
        return size

    plan = Plan(clock.taking(1, int), clock.taking(0.5, candidate), sizes=[1, 2])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as stop:
        qualify.compare(plan, clock=clock, record=tmp_path)
    signal.signal(signal.SIGINT, before)
    saved = qualify.load(tmp_path / "record.json")
    assert saved.summary == stop.value.record.summary
    assert saved.interrupted
    assert [case["verdict"] for case in saved.cases] == ["faster", "inconclusive"]


@pytest.mark.parametrize(
    ("settings", "error", "phrase"),
    [
        ({"pairs": 2}, ValueError, "pairs"),
        ({"pairs": 2.5}, TypeError, "pairs"),
        ({"gate": "close"}, ValueError, "A gate is"),
        ({"gate": 1e-6}, TypeError, "gate"),
        ({"sizes": ["8"]}, TypeError, "size"),
        ({"input_files": "data"}, TypeError, "list of paths"),
        ({"candidate": 3}, TypeError, "candidate must be callable"),
    ],
)
def test_bad_plans(settings, error, phrase):
    with pytest.raises(error, match=phrase):
        qualify.compare(Plan(**{"baseline": int, "candidate": int, **settings}))


def test_the_guides_shortcut_is_rejected():
    spec = importlib.util.spec_from_file_location("example", ROOT / "examples/qualify/variance.py")
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    verdicts = [qualify.check(example.plan_for(side)).verdict for side in example.CANDIDATES]
    assert verdicts == ["disqualified", "passed"]
