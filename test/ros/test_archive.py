"""kill -9 and a full disk, at each kind of write of a recording."""

import os
import resource
import subprocess
import sys
from types import SimpleNamespace

import pytest
from rosbags.rosbag2 import Reader

from mvmwm_ros import names
from mvmwm_ros.archive import Archive

DATA = [bytes([number]) * 1000 for number in range(5)]
KILLED = """
import os, sys, pathlib, rosbags.rosbag2
from mvmwm_ros.archive import Archive, Draft
from mvmwm_ros.names import STEP
archive = Archive(pathlib.Path(sys.argv[1]), 1e9)
draft = archive.begin("a")
for number in range(5):
    draft.add(STEP, bytes([number]) * 1000)
{} = lambda *_: os.kill(os.getpid(), 9)
archive.put(draft)"""


def episode(archive, name):
    draft = archive.begin(name)
    for data in DATA:
        draft.add(names.STEP, data)
    return draft


def contents(folder):
    def read(path):
        with Reader(path) as reader:
            return [bytes(data) for *_, data in reader.messages()]

    return {path.name: read(path) for path in folder.iterdir()}


def carry_on(folder, max_bytes=1e9):
    archive = Archive(folder, max_bytes)
    for draft in archive.leftovers():
        archive.put(draft)
    return contents(folder)


@pytest.mark.parametrize(
    "at", ["Archive.put", "rosbags.rosbag2.Writer.close", "os.rename", "Draft.discard"]
)
def test_the_next_recorder_finishes_a_killed_ones_episode(tmp_path, at):
    assert subprocess.run([sys.executable, "-c", KILLED.format(at), tmp_path]).returncode == -9
    assert carry_on(tmp_path) == {"a": DATA}


def test_a_journal_counts_as_far_as_it_is_whole_and_only_once_its_recorder_is_gone(tmp_path):
    draft = episode(Archive(tmp_path, 1e9), "a")
    assert not list(Archive(tmp_path, 1e9).leftovers())
    del draft
    (journal,) = tmp_path.iterdir()
    os.truncate(journal, journal.stat().st_size - 10)
    assert carry_on(tmp_path) == {"a": DATA[:-1]}


def test_a_folder_at_its_limit_keeps_what_a_killed_recorder_left(tmp_path):
    episode(Archive(tmp_path, 1e9), "a")
    assert carry_on(tmp_path, max_bytes=1) == {"a": DATA}


def test_episodes_wait_out_a_full_disk(tmp_path):
    archive, limits = Archive(tmp_path, 1e9), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2500, limits[1]))
    try:
        for name in "ab":
            archive.put(episode(archive, name))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert archive.problem.startswith("2 waiting to be written")
    archive.retry()
    assert (archive.problem, contents(tmp_path)) == ("", {"a": DATA, "b": DATA})


def test_the_last_gigabyte_is_left_free_and_what_waits_outlives_the_recorder(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10**9))
        patch.setattr("mvmwm_ros.archive._MAX_WAITING", 1)
        archive = Archive(tmp_path, 1e9)
        archive.put(episode(archive, "a"))
        assert "nearly full" in archive.problem
        archive.put(episode(archive, "b"))
        assert "b was not recorded" in archive.problem
    del archive
    assert carry_on(tmp_path) == {"a": DATA}


def test_it_is_crowded_before_an_episode_would_be_lost_or_in_memory_alone(tmp_path, monkeypatch):
    archive, disk = Archive(tmp_path, 1e9), SimpleNamespace(free=10**6)
    monkeypatch.setattr("shutil.disk_usage", lambda _: disk)
    monkeypatch.setattr("mvmwm_ros.archive._MAX_WAITING", 3)
    assert archive.crowded
    disk.free = 10**9
    for name in "ab":
        assert not archive.crowded
        archive.put(episode(archive, name))
    assert archive.crowded
    archive.put(episode(archive, "c"))
    disk.free = 10**10
    archive.retry()
    assert (archive.crowded, contents(tmp_path)) == (False, dict.fromkeys("abc", DATA))
