"""Text that a tenant writes is read or refused with its reader's own error, whatever it holds."""

import contextlib
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from training_operator.agent.assess.causes import read_termination
from training_operator.backends.batch_jobs import patterns
from training_operator.model import settings as annotations
from training_operator.model.ledger import Ledger, StoredLedger, parse_ranges
from training_operator.model.settings import check_recovery
from training_operator.model.spec import MAX_REPLICAS, Agent, Recovery
from training_operator.schema.model import InvalidJob
from training_operator.trainjob.merge.go_yaml import MAX_NODES, load_yaml

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def text_of(words):
    """Joins words of a grammar. One that is repeated makes a deep or a huge value."""
    word = st.sampled_from([*words.split(), " ", "\n", "\0", "²"])
    repeated = st.builds(str.__mul__, word, st.sampled_from([1, 1, 1, 1, 2, 5000]))
    return st.lists(repeated, max_size=6).map("".join)


JSON = text_of(r'[ ] { } {"a": " , 9 - 1e999 null \ud800')
REGEX = text_of(r"( ) (?a) (?u) (?P<a> [a ] a* a{ 9 } {1000} | \pL \1 \N{ \C $")
YAML = text_of("""[ ] { } a: - ? , ' | 9 1: .5 0x _ &a *a <<: !!int !!bool !!float --- =""")
NAMES = st.sampled_from(
    ["restartScope", "failureRules", "agent", "roles", "action", "exitCodes", "progressPattern"]
)
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["Job", "FailJob", "", "a" * 5000]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)


@seeded
@given(JSON | st.dictionaries(NAMES, VALUES, max_size=2).map(json.dumps))
def test_a_recovery_annotation_that_is_accepted_fits_the_model(text):
    with contextlib.suppress(InvalidJob):
        given = annotations.annotated_recovery({annotations.RECOVERY: text})
        assert isinstance(msgspec.convert(given, Recovery), Recovery)


@seeded
@given(JSON)
def test_an_annotated_count_that_is_accepted_fits_32_bits(text):
    with contextlib.suppress(InvalidJob):
        assert 0 <= annotations.annotated_count({"count": text}, "count") < 2**31


@seeded
@given(JSON)
def test_a_termination_message_is_evidence_or_is_ignored(text):
    failure = read_termination(f'training-agent: {{"exitCode":3,"other":{text}}}\nwhy')
    assert failure is None or (failure.exit_code, failure.message) == (3, "why")


@seeded
@given(text_of("0 9 - , 19990-999999999, 19999"))
def test_stored_ranges_stay_within_the_largest_job(text):
    assert max(parse_ranges(text), default=0) < MAX_REPLICAS


def test_a_ledger_with_many_roles_is_read_only_up_to_twice_the_largest_job():
    roles = {f"role-{number}": "0-19999" for number in range(10_000)}
    restarts = {str(count): {f"role-{count}": "0-19999"} for count in range(10_000)}
    ledger = Ledger.read(StoredLedger(seen=roles, container_restarts=restarts))
    assert len(ledger.seen) == len(ledger.container_restarts) == 2 * MAX_REPLICAS


def test_a_progress_pattern_with_flags_that_clash_is_refused():
    (error,) = check_recovery(Recovery(agent=Agent(progress_pattern="(?a)(?u)")), (), "spec")
    assert error.path == "spec.agent.progressPattern"


@seeded
@given(REGEX)
def test_a_failure_pattern_that_is_accepted_can_be_searched_for(text):
    if patterns.problem([text]) is None:
        assert patterns.found(text, "a" * 100_000) == patterns.found(text, "a" * patterns.MAX_TEXT)


@seeded
@given(YAML)
def test_a_yaml_snapshot_that_is_accepted_is_plain_data(text):
    with contextlib.suppress(ValueError):
        assert json.dumps(load_yaml(text))


@pytest.mark.parametrize("text", ["1:30", "1:" * 100_000 + "1", "1:" * 200 + "1.5"], ids=len)
def test_yaml_has_no_numbers_in_base_60_as_in_go(text):
    assert load_yaml(f"a: {text}") == {"a": text}


@pytest.mark.parametrize("text", ["!!bool maybe", '!!int ""', "!!set {a}"])
def test_yaml_with_a_tag_is_refused(text):
    with pytest.raises(ValueError, match="tags"):
        load_yaml(text)


def test_the_limit_on_the_size_of_yaml_is_exact():
    assert len(load_yaml("- 1\n" * (MAX_NODES - 1))) == MAX_NODES - 1
    with pytest.raises(ValueError, match="more than 10,000 keys and values"):
        load_yaml("- 1\n" * MAX_NODES)
