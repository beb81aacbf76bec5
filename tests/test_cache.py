"""The kernel cache under many processes, a kill and damage."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from adjgen.runtime import cache
from projects import python, spec

ASK = """
import os, signal, time
from adjgen.runtime.cache import cached_file

def build(path):
    print("built", flush=True)
    path.write_text("the first half")
    {meanwhile}
    path.write_text("whole")

print(cached_file(["key"], ".txt", build).read_text())
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ADJGEN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def build_folder(path):
    path.mkdir()
    (path / "file").write_text("whole")


def test_of_many_processes_one_builds():
    command = [sys.executable, "-c", ASK.format(meanwhile="time.sleep(0.3)")]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    assert sorted(process.communicate()[0] for process in processes) == ["built\nwhole\n", *["whole\n"] * 3]


def test_a_killed_builder_leaves_neither_an_entry_nor_a_lock():
    command = [sys.executable, "-c", ASK.format(meanwhile="os.kill(os.getpid(), signal.SIGKILL)")]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert python(ASK.format(meanwhile="pass")) == "built\nwhole"


def test_a_stalled_builder_is_overtaken(monkeypatch):
    monkeypatch.setattr(cache, "_LONGEST_WAIT", 0.05)
    overtakers = []

    def stall(path):
        entry = cache.cached_file(["key"], ".package", build_folder)
        overtakers.append(entry.stat().st_ino)
        build_folder(path)

    entry = cache.cached_file(["key"], ".package", stall)
    assert (entry / "file").read_text() == "whole"
    assert overtakers == [entry.stat().st_ino]


def test_truncated_kernels_and_packages_are_rebuilt(folder):
    code = f"import adjgen; print(adjgen.loads({spec('double')!r}).double([1.0]))"
    assert python(code) == "[2.]"
    damaged = [*folder.glob("*.so"), *folder.glob("*/spec.py")]
    assert len(damaged) == 3  # with the compiler's test program
    for path in damaged:
        os.truncate(path, path.stat().st_size // 4)
    assert python(code) == "[2.]"


def test_a_read_only_cache_serves_what_it_has_and_a_stand_in_the_rest(folder, monkeypatch):
    def refuse(dir):
        raise PermissionError

    held = cache.cached_file(["held"], ".package", build_folder)
    # Permissions would not stop root.
    monkeypatch.setattr(cache.tempfile, "TemporaryFile", refuse)
    assert cache.cached_file(["held"], ".package", None) == held
    other = cache.cached_file(["other"], ".package", build_folder)
    assert other.parent != folder
    assert cache.cached_file(["other"], ".package", None) == other


def test_the_stand_in_outlasts_a_forked_child_but_not_its_owner(folder):
    folder.touch()
    code = """if True:
        import os, sys
        from adjgen.runtime.cache import cached_file
        entry = cached_file(["key"], ".txt", lambda path: path.write_text("whole"))
        os.wait() if os.fork() else sys.exit()
        print(entry.read_text(), entry.parent)
    """
    text, stand_in = python(code).split(" ", 1)
    assert text == "whole" and not Path(stand_in).exists()
