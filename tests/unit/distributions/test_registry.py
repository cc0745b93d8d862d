"""Every distribution in the field table has a complete record, and every kernel has a known answer."""

import itertools

import pytest

from gaussstream import GaussStreamError
from gaussstream.distributions import get_distribution
from gaussstream.pipeline import builder
from gaussstream.pipeline.known_answers import KNOWN_ANSWERS, compute_digest
from gaussstream.pipeline.sampler import Sampler
from gaussstream.server import selftest
from gaussstream_client.core.fields import Spec
from gaussstream_client.core.fields.distributions import DISTRIBUTIONS


def list_kernel_names(fields):
    return Sampler(Spec(fields)).stage.kernel_names


def test_an_unknown_distribution_is_rejected():
    with pytest.raises(ValueError, match="distribution is 'record'; it must be one of normal"):
        get_distribution("record")


def test_key_tags_are_unique_except_for_lognormal():
    tags = [get_distribution(name).key_tag for name in DISTRIBUTIONS if name != "lognormal"]
    assert len(set(tags)) == len(tags)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_every_kernel_of_a_distribution_has_a_known_answer(name):
    """The parameters of its known answers, with every method, dtype and access pattern."""
    parameter_sets = [answer.fields.get("parameters") for answer in get_distribution(name).known_answers.values()]
    assert parameter_sets
    cases = itertools.product(DISTRIBUTIONS[name].methods, parameter_sets, ["float64", "float32"], [None, "5:8"])
    for method, parameters, dtype, select in cases:
        fields = {"distribution": name, "method": method, "parameters": parameters, "dtype": dtype, "select": select}
        assert set(list_kernel_names(fields | {"shape": 99})) <= KNOWN_ANSWERS.keys()


def test_every_stage_has_a_known_answer():
    bridge_names = list_kernel_names({"shape": 6, "bridge": True, "select": "1:"})
    assert {step.__name__.lower() for step in builder._STEPS} | set(bridge_names) <= KNOWN_ANSWERS.keys()


@pytest.mark.parametrize("kernel_name", KNOWN_ANSWERS)
def test_a_known_answer_uses_its_kernel_and_matches(kernel_name):
    fields, expected = KNOWN_ANSWERS[kernel_name]
    assert kernel_name in list_kernel_names(fields)
    assert compute_digest(fields) == expected


def test_the_self_test_rejects_a_kernel_with_no_known_answer():
    with pytest.raises(GaussStreamError, match="'new stage' has no known answer"):
        selftest.check_kernels(("new stage",))
    assert not selftest.is_checked(("new stage",))
