"""How many processes a build uses, and a build on behalf of a program that must not be forked."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping

from .errors import BuildError
from .sources import ModulePath, Spec

# Is told how many tasks are done, of how many, and the name of the last.
Progress = Callable[[int, int, str], None]

# Specs of this many bytes take about two seconds, which pays for importing SymPy once more.
_WORTH_A_PROCESS = 2000


def default_jobs() -> int:
    if not (chosen := os.environ.get("ADJGEN_JOBS")):
        return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if not chosen.isdecimal() or not int(chosen):
        raise BuildError(f"ADJGEN_JOBS must be a whole number of 1 or more, not `{chosen}`")
    return int(chosen)


def generate_without_forking(specs: Mapping[ModulePath, Spec]) -> dict[str, str]:
    """`build.generate` for a user's program, which may have threads. A new interpreter forks the workers."""
    is_large = sum(len(spec.source) for spec in specs.values()) >= _WORTH_A_PROCESS
    if is_large and default_jobs() > 1 and sys.executable and not hasattr(sys, "frozen"):
        command = [sys.executable, "-P", "-m", __name__]
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        process = subprocess.run(command, input=pickle.dumps(specs), capture_output=True, env=variables)
        # A failure is repeated below, where its exception can reach the caller.
        if process.returncode == 0:
            return dict(pickle.loads(process.stdout))
    from .build import generate  # imports SymPy, which a cached package does not need

    return generate(specs)


if __name__ == "__main__":
    from .build import generate

    pickle.dump(generate(pickle.load(sys.stdin.buffer), default_jobs()), sys.stdout.buffer)
