"""Ragged batches, chunked prefill, decoding and drafts."""

import re
from itertools import pairwise

import numpy as np
import pytest
from assay import ple
from ple_scenes import TYPES, assert_same_bits, gating, scene, step

EOS = 248044
DEVICES = ("cpu", "reference")


def random_ids(count):
    return np.random.default_rng(1).choice([0, 11, 9707, EOS, 248319], count)


def advance(x, ids, state, tokens, *, device="cpu", shortcut=False, **where):
    rows = ple.ngram_rows(ids[tokens], context=state.context, device=device, **where)
    ple.update_context(ids[tokens], state.context, **where)
    return rows, step(x, state.history, tokens, device=device, shortcut=shortcut, **where)


def fresh_run(x, ids, tokens, **options):
    state = ple.State(1, *x.residual.shape[1:], x.residual.dtype)
    return *advance(x, ids, state, tokens, **options), state.context[0], state.history[0]


@pytest.mark.parametrize("shortcut", [False, True])
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", TYPES)
def test_chunks_of_any_length_equal_one_prefill(dtype, device, shortcut):
    edges = np.cumsum([0, 0, 1, 8, 9, 10, 1, 0, 2, 40, 1, 1])
    x, ids, state = scene(edges[-1], dtype), random_ids(edges[-1]), ple.State(1, 4, 77, dtype)
    options = {"device": device, "shortcut": shortcut}
    chunks = [advance(x, ids, state, slice(*ends), **options) for ends in pairwise(edges)]
    joined = [np.concatenate(parts) for parts in zip(*chunks, strict=True)]
    whole = fresh_run(x, ids, slice(None), **options)
    assert_same_bits((*joined, state.context[0], state.history[0]), whole)
    assert_same_bits((ple.ngram_rows(ids), step(x, **options)), whole[:2])


@pytest.mark.parametrize("device", DEVICES)
def test_the_history_is_the_last_normed_rows_oldest_first(device):
    x = scene(4)
    expected = np.concatenate(
        [x.history[0, 4:], ple.gate(x.residual, *gating(x), device=device)[1]]
    )
    step(x, x.history, device=device)
    assert_same_bits(x.history[0], expected)


@pytest.mark.parametrize("lengths", [(0, 1, 8, 9, 10, 0, 31), (1,) * 7, (2, 0, 1, 3, 0, 0, 0)])
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", TYPES)
def test_a_ragged_batch_with_permuted_and_strided_slots(dtype, device, lengths):
    starts = np.cumsum([0, *lengths])
    slots = np.int32([[5, 0], [2, 0], [8, 0], [0, 0], [7, 0], [1, 0], [3, 0]])[:, 0]
    x, ids = scene(2 * starts[-1], dtype, width=640), random_ids(2 * starts[-1])
    state = ple.State(9, 4, 640, dtype)
    state.history = np.zeros((9, 11, 4, 640), dtype)[:, 1:10]  # padded slots, as in a paged cache
    where = {"starts": starts, "state_slots": slots, "device": device}
    rounds = np.arange(2 * starts[-1]).reshape(2, -1)
    results = [advance(x, ids, state, tokens, **where) for tokens in rounds]
    for slot, ends in zip(slots, pairwise(starts), strict=True):
        own = [np.concatenate([r[i][slice(*ends)] for r in results]) for i in range(2)]
        alone = fresh_run(x, ids, rounds[:, slice(*ends)].ravel(), device=device)
        assert_same_bits((*own, state.context[slot], state.history[slot]), alone)
    assert not state.history[[4, 6]].any()
    assert (state.context[[4, 6]] == EOS).all()


@pytest.mark.parametrize("accepted", range(12))
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", TYPES)
def test_committing_n_drafted_tokens_equals_never_drafting_the_rest(dtype, device, accepted):
    """Each of two sequences prefills 5 tokens, drafts 11, and decodes one more."""
    x, ids, state = scene(34, dtype), random_ids(34), ple.State(3, 4, 77, dtype)
    tokens, counts, slots = np.arange(34).reshape(2, 17), [accepted, 11 - accepted], [2, 0]
    on = {"state_slots": slots, "device": device}
    advance(x, ids, state, tokens[:, :5].ravel(), starts=[0, 5, 10], **on)

    drafted, starts, before = tokens[:, 5:16].ravel(), [0, 11, 22], state.history.copy()
    drafts, normed = step(x, state.history, drafted, starts=starts, draft=True, **on)
    assert_same_bits(state.history, before)
    state.commit(ids[drafted], normed, starts=starts, state_slots=slots, accepted=counts)
    assert_same_bits(step(x, before, drafted, starts=starts, accepted=counts, **on), drafts)
    assert_same_bits(before, state.history)

    rows, stepped = advance(x, ids, state, tokens[:, 16], starts=[0, 1, 2], **on)
    for b, (count, slot) in enumerate(zip(counts, slots, strict=True)):
        alone = fresh_run(x, ids, np.append(tokens[b, : 5 + count], tokens[b, 16]), device=device)
        assert_same_bits((rows[b], stepped[b]), (alone[0][-1], alone[1][-1]))
        assert_same_bits((state.context[slot], state.history[slot]), alone[2:])
        assert_same_bits(drafts[11 * b :][:count], alone[1][5:-1])


def test_a_rewind_keeps_the_ids_before_it_and_a_reset_does_not():
    x, ids, state = scene(6), np.array([5, 6, 7, 8, 9, 10]), ple.State(2, 4, 77)
    advance(x, ids, state, slice(3))
    _, normed = step(x, state.history, slice(3, 6), draft=True)
    state.commit(ids[3:], normed, accepted=[0])
    assert state.context[0].tolist() == [6, 7]
    whole = fresh_run(x, ids, slice(None))
    assert_same_bits(advance(x, ids, state, slice(3, 6)), [part[3:] for part in whole[:2]])
    state.reset(0)
    assert_same_bits(advance(x, ids, state, slice(None)), whole[:2])


@pytest.mark.parametrize("device", DEVICES)
def test_padding_adds_nothing_to_the_conv(device):
    x, mask = scene(14), np.arange(14) >= 4
    padded = step(x, mask=mask, device=device)
    assert_same_bits(padded[:4], x.residual[:4])
    assert_same_bits(padded[4:], step(x, tokens=slice(4, None), device=device))


def test_slots_far_apart_are_told_apart():
    context = np.zeros((200_000, 2), np.int32)
    slots = [199_999, 5, 32_773, 65_541]
    ple.update_context([1, 2, 3, 4], context, starts=range(5), state_slots=slots)
    assert context[slots, 1].tolist() == [1, 2, 3, 4]
    with pytest.raises(ValueError, match="gives slot 199999 to two"):
        ple.update_context([1, 2, 3], context, starts=range(4), state_slots=[199_999, 5, 199_999])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state_slots": [0, 3]}, "state_slots[1] is 3, but there are 3 slots"),
        ({"state_slots": [-1, 0]}, "state_slots[0] is -1"),
        ({"state_slots": [1, 1]}, "gives slot 1 to two sequences"),
        ({"state_slots": [1]}, "state_slots must have the shape [2]"),
        ({"starts": [0, 2, 5]}, "starts must run from 0 to the number of tokens, 6"),
        ({"starts": []}, "starts must run from 0"),
        ({"starts": [0, 7, 6]}, "starts falls after entry 1"),
        ({"starts": [0, 1, 2, 3, 6]}, "has 3 slots, but there are 4 sequences"),
        ({"accepted": [3, 0]}, "accepted[0] is 3, but that sequence has 2 tokens"),
        ({"accepted": [0, -1]}, "accepted[1] is -1"),
    ],
)
def test_a_bad_batch_changes_no_state(options, message):
    x, state = scene(6), ple.State(3, 4, 77)
    options = {"starts": [0, 2, 6]} | options
    for call in (
        lambda: step(x, state.history, **options),
        lambda: state.commit(range(6), x.key, **options),
    ):
        with pytest.raises(ValueError, match=re.escape(message)):
            call()
    assert not state.history.any()
    assert (state.context == EOS).all()


def test_a_commit_is_whole_or_not_at_all():
    x, state = scene(6), ple.State(1, 4, 77)
    with pytest.raises(ValueError, match="history must have the shape"):
        state.commit(range(6), x.key[:, :3].copy())
    with pytest.raises(ValueError, match="ids has 5 tokens, but normed has 6"):
        state.commit(range(5), x.key)
    with pytest.raises(ValueError, match=r"history must have the shape \[1, 6, 4, 77\]"):
        step(x, state.history, dilation=2)
    assert (state.context == EOS).all()
