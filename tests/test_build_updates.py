"""Building again: what is redone, `--check`, `--watch`, and builds in parallel, cut short or at once."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from adjgen import updating
from adjgen.locations import LIBRARY
from projects import build, contents, python, spec, write

pytestmark = pytest.mark.usefixtures("project")

ADJGEN = "from adjgen.commands import main; main()"


def start(*arguments, prelude="pass", **variables):
    """A build in a process group of its own, as a shell would start it."""
    return subprocess.Popen(
        [sys.executable, "-c", f"{prelude}\n{ADJGEN}", "build", *arguments],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process):
    """Its status and output. This waits for its workers too, since they hold the pipe."""
    output, _ = process.communicate(timeout=120)
    return process.returncode, output


def assert_is_as_if_built_afresh():
    shutil.rmtree("fresh", ignore_errors=True)
    build("specs", "-o", "fresh")
    assert contents() == contents("fresh")


CHANGES = {
    "an edit": (lambda: write({"specs/plain.yaml": spec("double", "x + x")}), "Built plain in"),
    "a new spec": (lambda: write({"specs/nested/more.yaml": spec("f")}), "Built nested.more in"),
    "a renamed op": (lambda: write({"specs/nested/inner.yml": spec("other")}), "Built nested.inner in"),
    "a removed spec": (lambda: Path("specs/plain.yaml").unlink(), "Updated"),
    "a lost kernel": (lambda: Path("generated/_kernels/plain/double.forward.cu").unlink(), "Built plain in"),
    "a lost header": (lambda: Path("generated/_runtime/include/cpu/target.h").unlink(), "Updated"),
    "a lost record": (lambda: Path("generated", updating.RECORD).unlink(), "Built nested.inner, plain in"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_only_what_changed_is_redone(change):
    make_change, message = CHANGES[change]
    build()
    assert build("specs", "--check").exit_code == 0
    make_change()
    before = contents()
    result = build("specs", "--check")
    assert (result.exit_code, contents()) == (1, before)
    assert "generated is out of date" in result.output
    assert build().stdout == f"{message} generated\n"
    assert build().stdout == "generated is up to date\n"
    assert_is_as_if_built_afresh()


def test_a_check_of_no_package_fails():
    assert build("specs", "--check").exit_code == 1
    assert not Path("generated").exists()


def test_another_adjgen_redoes_everything(monkeypatch):
    build()
    monkeypatch.setattr(updating, "compiler_digest", lambda: "another")
    assert build().stdout == "Built nested.inner, plain in generated\n"


def test_a_changed_callee_redoes_only_its_callers(monkeypatch, tmp_path):
    library = tmp_path / "library"
    write({library / "inner.yaml": spec("f"), library / "outer.yaml": spec("g", "inner.f(x)")})
    write({library / "unused.yaml": spec("h"), "specs/plain.yaml": spec("double", "outer.g(x)")})
    for module in ("adjgen.updating", "adjgen.spec.files"):
        monkeypatch.setattr(f"{module}.LIBRARY", library)
    build()
    write({library / "unused.yaml": spec("h", "x")})
    assert build().stdout == "generated is up to date\n"
    write({library / "inner.yaml": spec("f", "x * x")})
    assert build().stdout == "Built plain in generated\n"
    assert_is_as_if_built_afresh()


def test_a_current_package_needs_no_sympy():
    build()
    process = start("specs", prelude="import sys; sys.modules.update(sympy=None, yaml=None, jinja2=None)")
    assert finish(process) == (0, "generated is up to date\n")


def test_serial_parallel_and_concurrent_builds_give_the_same_bytes():
    specs = [str(LIBRARY / f"{name}.yaml") for name in ("activations", "graphs")]
    builds = [
        start(*specs, "-o", folder, ADJGEN_JOBS=str(jobs), PYTHONHASHSEED=str(jobs))
        for jobs, folder in enumerate(["alone", "together", "together"], 1)
    ]
    assert [finish(process)[0] for process in builds] == [0, 0, 0]
    assert contents("alone") == contents("together")


@pytest.mark.slow
def test_the_whole_library_gives_the_same_bytes():
    for jobs in "13":
        process = start(str(LIBRARY), "-o", jobs, ADJGEN_JOBS=jobs, PYTHONHASHSEED=jobs)
        assert process.communicate()[0].endswith(f" in {jobs}\n")
    assert contents("1") == contents("3")


def test_a_long_build_shows_progress(monkeypatch):
    monkeypatch.setattr(sys.modules["adjgen.commands.build"], "_PROGRESS_SECONDS", 0)
    assert build().stderr == "[1/2] nested.inner.triple\n[2/2] plain.double\n"


def test_a_wrong_number_of_jobs_is_refused(monkeypatch):
    monkeypatch.setenv("ADJGEN_JOBS", "0")
    assert "ADJGEN_JOBS must be" in build().output


IN_WORKERS = {
    "a refusal": ("raise adjgen.errors.UnsupportedError('no way')", 1, "inner.yml:5:14: no way"),
    "a killed worker": ("os.kill(os.getpid(), signal.SIGKILL)", 1, "a worker of the build was killed"),
    "a killed build": ("os.kill(os.getpgrp(), signal.SIGKILL)", -signal.SIGKILL, ""),
    "Ctrl-C": ("os.killpg(0, signal.SIGINT)", 1, "Aborted!"),
}


@pytest.mark.parametrize("event", IN_WORKERS)
def test_a_parallel_build_that_is_cut_short_changes_nothing(event):
    statement, status, message = IN_WORKERS[event]
    build()
    write({"specs/plain.yaml": spec("f"), "specs/nested/inner.yml": spec("g")})
    before = contents()
    prelude = f"""if True:
        import os, signal, adjgen.build
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def schedule_pass(op, program):
            {statement}
        adjgen.build.schedule_pass = schedule_pass
    """
    found, output = finish(start("specs", prelude=prelude, ADJGEN_JOBS="2"))
    assert (found, contents()) == (status, before)
    assert message in output and "Traceback" not in output


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_build_that_is_stopped_as_it_writes_leaves_a_package(name):
    build()
    write({"specs/plain.yaml": spec("f"), "specs/nested/added.yaml": spec("g")})
    prelude = f"""if True:
        import os, signal, sys
        def stop(event, arguments):
            if event == "os.rename" and str(arguments[1]).endswith("added.py"):
                os.kill(os.getpid(), signal.{name})
        sys.addaudithook(stop)
    """
    assert finish(start("specs", prelude=prelude))[0] == -getattr(signal, name)
    ops = python("from generated import nested, plain; print(*plain.__all__, hasattr(nested, 'g'))")
    assert ops == {"SIGTERM": "f True", "SIGKILL": "double False"}[name]
    assert build().exit_code == 0
    assert_is_as_if_built_afresh()


def test_watch_builds_at_each_save_and_survives_a_mistake():
    prelude = "import signal; signal.alarm(120); signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start("specs", "--watch", prelude=prelude)

    def wait_for(text):
        assert any(text in line for line in process.stdout)

    try:
        wait_for("Built nested.inner, plain in generated")
        write({"specs/plain.yaml": spec("double", "z")})
        wait_for("unknown name `z`")
        write({"specs/plain.yaml": spec("mended")})
        wait_for("Built plain in generated")
    finally:
        process.send_signal(signal.SIGINT)
    assert finish(process)[0] == 0
    assert_is_as_if_built_afresh()
