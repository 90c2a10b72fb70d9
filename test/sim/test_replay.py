import os
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

from mvmwm_core.config import Spaces
from mvmwm_core.episodes import LABELS, MASKS, batch_columns
from mvmwm_core.errors import RunError
from mvmwm_core.learning.learner import Learner
from mvmwm_core.models.agent import Agent
from mvmwm_core.settings import overlay
from sim_training.distributed import DistributedContext
from sim_training.loop.batches import Batches
from sim_training.settings.resolve import preset_config
from sim_training.storage.replay import (
    Replay,
    Segment,
    Stored,
    sample_clips,
    sample_pairs,
    sample_sequences,
)

SPACES = Spaces(96, 2, 1, 4)
stored = st.lists(st.integers(2, 160), min_size=1, max_size=6).map(
    lambda lengths: [Stored("demo", number, rows) for number, rows in enumerate(lengths)]
)


def episode(rows, mark):
    columns = dict.fromkeys(("action", "expert"), np.zeros((rows, 4), "f"))
    return columns | {
        "pictures": np.full((rows, 96, 96, 3, 2), [mark, 100 * mark], "u1")
        .transpose(0, 4, 1, 2, 3)
        .copy(),
        "reward": 100 * mark + np.arange(rows, dtype="f"),
        "terminal": np.zeros(rows, bool),
    }


def read(replay, segments, views=2, spaces=SPACES, keypoints=0):
    count, columns = (
        sum(s.stop - s.start for s in segments),
        batch_columns(spaces, views, LABELS, keypoints),
    )
    rows = {name: np.ones((count, *shape), dtype) for name, (shape, dtype) in columns.items()}
    replay.read(segments, rows)
    return rows


@pytest.fixture
def replay(tmp_path):
    replay = Replay(tmp_path, DistributedContext())
    replay.add("demo", 0, episode(5, 1))
    replay.add("policy", 0, episode(11, 2))
    return replay


@given(stored, st.integers(1, 8), st.integers(1, 60), st.integers(0, 99))
def test_segments_fill_the_batch_and_each_sequence_starts_one(episodes, count, length, seed):
    segments = sample_sequences(episodes, count, length, np.random.default_rng(seed))
    assert all(0 <= start < stop <= each.rows for each, start, stop, _ in segments)
    ends = np.cumsum([stop - start for _, start, stop, _ in segments])
    assert ends[-1] == count * length
    assert set(range(length, count * length + 1, length)) <= set(ends)


@given(stored, st.integers(1, 2), st.integers(0, 99))
def test_clips_never_leave_their_episode(episodes, length, seed):
    clips = sample_clips([*episodes, Stored("demo", 9, 0)], 20, length, np.random.default_rng(seed))
    assert len(clips) == 20
    assert all(start >= 0 and start + length == stop <= each.rows for each, start, stop, _ in clips)


@given(stored, st.integers(1, 30), st.integers(0, 99))
def test_pairs_are_of_one_episode_and_a_gap_apart(episodes, gap, seed):
    frames = sample_pairs([*episodes, Stored("demo", 9, 31)], 20, gap, np.random.default_rng(seed))
    assert len(frames) == 40
    for first, second in zip(frames[::2], frames[1::2], strict=True):
        assert first.episode == second.episode
        assert 0 <= first.start <= second.start - gap < first.episode.rows - gap


def test_episodes_are_equally_likely_and_their_last_start_twice_as_likely():
    short, long = Stored("demo", 0, 12), Stored("demo", 1, 150)
    segments = sample_sequences([short, long], 8000, 10, np.random.default_rng(0))
    starts = Counter(start for each, start, *_ in segments if each == short)
    assert [starts[n] / 8000 for n in range(3)] == pytest.approx([1 / 8, 1 / 8, 1 / 4], abs=0.015)


def test_episodes_come_back_from_disk(replay, tmp_path):
    (tmp_path / "policy-0000001-9.safetensors.partial").write_bytes(b"cut short")
    again = Replay(tmp_path, DistributedContext())
    assert (again.episodes, again.demos) == (replay.episodes, replay.episodes[:1])
    segments = [Segment(again.episodes[1], 9, 11, 1), Segment(again.episodes[0], 1, 2)]
    rows = read(again, segments, views=1)
    assert rows["reward"].tolist() == [209, 210, 101]
    assert rows["is_first"].tolist() == [True, False, True]
    assert rows["pictures"].mean((2, 3, 4)).tolist() == [[200], [200], [1]]


def test_a_damaged_episode_is_named(replay, tmp_path):
    (tmp_path / replay.demos[0].name).write_bytes(b"junk")
    with pytest.raises(RunError, match=r"demo-0000000-5.* is damaged"):
        read(replay, [Segment(replay.demos[0], 0, 1)])


@pytest.mark.parametrize(
    ("first", "views", "keypoints"), [(0, 3, 2), (0, 3, 1), (0, 1, 0), (1, 2, 0)]
)
def test_rows_are_what_safetensors_reads(tmp_path, first, views, keypoints):
    rng, replay = np.random.default_rng(0), Replay(tmp_path, DistributedContext())
    episode = {
        "pictures": rng.integers(256, size=(9, 3, 5, 5, 3), dtype=np.uint8),
        "action": rng.random((9, 4), np.float32),
        "terminal": rng.random(9) < 0.5,
        "reward": rng.random(9, np.float32),
        "keypoints": rng.random((9, 3, 2, 2), np.float32),
    }
    replay.add("demo", 0, episode | {"distance": rng.random(9)})
    stored = replay.demos[0]
    segments = [Segment(stored, 6, 9, first), Segment(stored, 0, 2, first)]
    rows = read(replay, segments, views, Spaces(5, 3, 1, 4), keypoints)
    expected = {k: v[[6, 7, 8, 0, 1]] for k, v in load_file(tmp_path / stored.name).items()}
    expected["pictures"] = expected["pictures"][:, first : first + views]
    expected["keypoints"] = expected["keypoints"][:, :, :keypoints]
    assert "distance" not in rows
    for key in episode.keys() - (set() if keypoints else {"keypoints"}):
        np.testing.assert_array_equal(rows[key], expected[key], strict=True)


def test_episodes_with_and_without_labels_share_a_batch(replay):
    unlabelled = {k: v for k, v in episode(2, 1).items() if k not in LABELS}
    corrected = {"expert": np.ones((2, 4), "f"), "has_expert": np.array([False, True])}
    replay.add("demo", 1, unlabelled)
    replay.add("demo", 2, unlabelled | corrected)
    segments = [Segment(stored, 0, 2) for stored in replay.demos]
    rows = read(replay, segments, spaces=Spaces(96, 2, 1, 4, state_size=3), keypoints=2)
    assert {mask: np.flatnonzero(rows[mask]).tolist() for mask in MASKS} == {
        "has_reward": [0, 1],
        "has_expert": [0, 1, 5],
        "has_state": [],
        "has_keypoints": [],
    }
    assert rows["reward"].tolist() == [100, 101, 0, 0, 0, 0]


def test_an_episode_that_is_cut_short_later_or_is_of_another_size_is_named(replay, tmp_path):
    first = Segment(replay.demos[0], 0, 5)
    rows = read(replay, [first])
    replay.add("demo", 7, rows | {"pictures": rows["pictures"][:, :, :48].copy()})
    with pytest.raises(RunError, match=r"demo-0000007-5.*its pictures"):
        read(replay, [first, Segment(replay.demos[1], 0, 5)])
    os.truncate(tmp_path / first.episode.name, 2000)
    with pytest.raises(RunError, match=r"demo-0000000-5.* cut short"):
        read(replay, [first])


def batches(replay, **changes):
    config = overlay(preset_config("debug"), changes, "test")
    learner = Learner(Agent(config, SPACES), 1, 1, "float32")
    return Batches(config, replay, learner, np.random.default_rng(0))


@pytest.mark.parametrize(("pretraining", "cloned"), [(False, 1), (True, 3)])
def test_only_demos_are_cloned_and_the_roles_swap_in_pretraining(replay, pretraining, cloned):
    batch = batches(replay).sequences(pretraining)
    assert batch["has_expert"].sum(1).tolist() == [0] * (4 - cloned) + [8] * cloned
    assert (batch["reward"][batch["has_expert"]] < 200).all()
    assert batches(replay, demos={"relabel": True}).sequences(pretraining)["has_expert"].all()


def test_reused_features_are_those_of_their_rows_and_are_encoded_rarely(replay):
    source = batches(
        replay, augment={"contrast": 0, "brightness": 0}, batch={"reuse": 4, "cached": 3}
    )
    encode, encoded = source._learner.encode, []
    source._learner.encode = lambda pictures: encoded.append(1) or encode(pictures)
    features = {
        m: encode(torch.full((1, 1, 1, 96, 96, 3), m, dtype=torch.uint8))[0, 0] for m in (1, 2)
    }
    for _ in range(20):
        batch = source.sequences(False)
        expected = [features[int(reward) // 100] for reward in batch["reward"].flatten()]
        torch.testing.assert_close(batch["tokens"].flatten(0, 1), torch.stack(expected))
        assert batch["is_first"][:, 0].all()
        assert (batch["reward"][batch["has_expert"]] < 200).all()
    assert len(encoded) == 5


def test_a_cached_batch_is_dropped_when_it_is_old(replay):
    source = batches(replay, batch={"reuse": 2, "cached": 3, "expert_sequences": 0})
    source.sequences(False)
    replay.episodes[:] = replay.demos
    newest = [source.sequences(False)["reward"].max() for _ in range(12)]
    assert max(newest[:4]) >= 200 > max(newest[7:])


@pytest.mark.parametrize(("any_camera", "seen"), [(False, {1, 2}), (True, {1, 2, 100, 200})])
def test_control_sees_the_first_camera_or_any(replay, any_camera, seen):
    source = batches(replay, batch={"any_camera": any_camera, "sequences": 30})
    source._learner.encode = lambda pictures: pictures
    assert set(source.sequences(False)["tokens"].unique().tolist()) == seen


@given(st.integers(1, 7), st.integers(0, 10**6))
def test_exactly_one_rank_owns_each_episode(size, number):
    assert sum(DistributedContext(rank, size).owns(number) for rank in range(size)) == 1
