"""Whatever a spec holds, it builds or gets located mistakes. One that is too large is refused."""

import subprocess
import sys

import adjgen
import pytest
from adjgen.build import generate, read_modules
from adjgen.emit.latex import aligned
from adjgen.sources import Spec
from spec_mutations import mutant
from spec_text import op

slow = pytest.mark.slow


def read(specs):
    for each in read_modules(specs)[("fuzz",)].ops:
        aligned(each.formula)


@pytest.mark.parametrize(
    ("action", "seeds"),
    [
        (read, range(300)),
        pytest.param(read, range(300, 20_000), marks=slow),
        pytest.param(generate, range(20_000, 22_000), marks=slow),
    ],
    ids=["read", "read many", "build"],
)
def test_no_mutant_gives_a_traceback(action, seeds):
    refused = 0
    for seed in seeds:
        text = mutant(seed)
        try:
            action({("fuzz",): Spec(text, "fuzz.yaml")})
        except adjgen.SpecError as error:
            refused += 1
            for place in (each.location for each in error.mistakes):
                assert place.file == "fuzz.yaml" and 1 <= place.line <= text.count("\n") + 1, f"seed {seed}"
        except Exception as error:
            error.add_note(f"seed {seed}:\n{text}")
            raise
    assert 0.5 < refused / len(seeds) < 0.95


def spec(top="", x="float"):
    return f"{top}\nops:\n" + op("f", f"x: {x}", "y: float", "y = x")


def doubling(first, next_one):
    rows = (f"  a{n}: &a{n} {next_one.replace('*', f'*a{n - 1}')}\n" for n in range(1, 28))
    return f"constants:\n  a0: &a0 {first}\n{''.join(rows)}"


TOO_LARGE = [
    (spec(doubling("[1, 1]", "[*, *]")), "at most 1,000,000 values"),
    (spec(doubling("{a: 1}", "{<<: *, b: *}")), "at most 1,000,000 values"),
    (spec(f"doc: &d {'a' * 10_000}\nconstants:\n  a: [{'*d, ' * 1000}]"), "at most 4,000,000 bytes"),
    (spec("doc: " + "a" * 4_000_000), "at most 4,000,000 bytes"),
    (spec(f"constants:\n  a: [{'1,' * 1_000_000}]"), "at most 1,000,000 values"),
    (spec("constants:\n  a: " + "[" * 100_000), "at most 32 levels"),
    (spec("constants:\n  a:\n  " + "- " * 100_000), "at most 32 levels"),
    (spec(x="float" + " " * 20_000 + "!"), "expected a type"),
]
READER = """
import resource, sys
from adjgen import SpecError
from adjgen.spec import read_module
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
for text in sys.stdin.read().split("\\0"):
    try:
        read_module(text, "large.yaml")
    except SpecError as error:
        print(error.message)
"""


def test_what_is_too_large_is_refused_under_a_memory_cap(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each has its own buffers
    texts = "\0".join(text for text, _ in TOO_LARGE)
    done = subprocess.run(
        [sys.executable, "-c", READER], input=texts, capture_output=True, text=True, check=True
    )
    for message, (_, cause) in zip(done.stdout.splitlines(), TOO_LARGE, strict=True):
        assert cause in message
