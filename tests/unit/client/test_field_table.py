"""Every field works in a Generator, a checkpoint and a flag, and has a row in the reference."""

import json
import re

import pytest

from gaussstream import Generator
from gaussstream.cli import arguments, take
from gaussstream_client.core.fields import FIELDS
from tests.support.helpers import ROOT, assert_bitwise_equal
from tests.unit.client.field_examples import ROW_COUNT, check_reply, format_as_text, get_example


@pytest.mark.parametrize("name", FIELDS)
def test_the_example_changes_the_values(name):
    fields = get_example(name)
    other_fields = {other: value for other, value in fields.items() if other != name}
    first_chunks = [next(Generator(**case).chunks(10)).tobytes() for case in (fields, other_fields)]
    assert first_chunks[0] != first_chunks[1]


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_round_trips_through_a_checkpoint(name):
    fields = get_example(name)
    original = Generator(**fields)
    checkpoint = json.loads(json.dumps(original.checkpoint()))
    assert checkpoint[name] == fields[name]
    assert_bitwise_equal(next(Generator(**checkpoint).chunks(10)), next(original.chunks(10)))


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_is_accepted_as_a_flag(name, tmp_path):
    fields = get_example(name)
    output = tmp_path / "rows.json"
    argv = ["take", str(ROW_COUNT), "-o", str(output)]
    for field_name, value in fields.items():
        flag = "--" + field_name.replace("_", "-")
        argv += [flag] if value is True else [flag, format_as_text(value)]
    take.run_command(arguments.parse_arguments(argv))
    check_reply(json.loads(output.read_text()), fields)


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_is_a_read_only_attribute(name):
    fields = get_example(name)
    g = Generator(**fields)
    assert_bitwise_equal(Generator(**fields | {name: getattr(g, name)}).take(ROW_COUNT), g.take(ROW_COUNT))
    with pytest.raises(AttributeError):
        setattr(g, name, fields[name])


def test_the_reference_has_a_row_for_each_field():
    section = (ROOT / "docs/reference/python.md").read_text().partition("## Fields\n")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\| (`.*?) \|", section, re.M)
    assert sorted(re.findall(r"`(\w+)`", " ".join(first_cells))) == sorted(FIELDS)
