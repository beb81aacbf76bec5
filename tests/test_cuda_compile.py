"""NVRTC compiles every kernel in the library, and ptxas keeps the float32 ones in registers.

The default run takes a sample of the kernels, and `-m slow` all of them.
"""

import itertools
import re
import zlib
from pathlib import Path

import adjgen
import pytest
from adjgen.locations import LIBRARY, TEMPLATES
from adjgen.runtime.cuda_grid import REGIONS_SOURCE
from against_reference import distinct_ops
from backends import runtime_of

# Every source is compiled for the first, and a share of them for each of the others.
MAIN_ARCHITECTURE, OTHER_ARCHITECTURES = "sm_90", ("sm_80", "sm_120")
SHARE = 8
# The most bytes of stack frame that a thread may have in the passes that are known to spill.
# They are the slowest to compile, so they are compiled for the main architecture alone.
STACK_CEILINGS = {
    "radial_basis.bwd_bwd": 128,
    "edge_to_edge.bwd": 768,
    "edge_to_edge.bwd_bwd": 1792,
    "conv2d.bwd_bwd": 256,
    "conv3d.bwd_bwd": 768,
    "conv3d.jvp": 128,
    "scaled_dot_product_attention.bwd_bwd": 768,
    "scaled_dot_product_attention.jvp": 128,
    "selective_scan.forward": 128,
    "selective_scan.bwd": 640,
    "selective_scan.bwd_bwd": 128,
    "selective_scan.jvp": 384,
    "moments.bwd": 1408,
    "moments.bwd_bwd": 2944,
    "moments.jvp": 256,
    "moments_quaternion.bwd": 1792,
    "moments_quaternion.bwd_bwd": 3200,
    "moments_quaternion.jvp": 128,
}
# The passes that are in the sample whatever they call.
ALWAYS = {"radial_basis.bwd_bwd"}

OPS = distinct_ops(LIBRARY.rglob("*.yaml"))
SPECS = sorted({path for path, _ in OPS})
HEADER_WORDS = set(re.findall(r"\w+", "".join(path.read_text("utf-8") for path in TEMPLATES.glob("*/*.h"))))
LOCAL_MEMORY = re.compile(
    r"Function properties for (\w+)\n"
    r".*?(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads"
)


def sources(module, op):
    """The name and text of each schedule of each of the op's passes, without the other schedules."""
    files = sorted(Path(module.__file__).parent.glob(f"_kernels/**/{op}.*.cu"))
    assert files
    for file in files:
        head, *schedules = re.split(r"(?m)^(?=#if ADJGEN_SCHEDULE == )", file.read_text("utf-8"))
        for number, text in enumerate(schedules):
            yield f"{file.stem}, schedule {number}", f"#define ADJGEN_SCHEDULE {number}\n{head}{text}"


def every_source(path):
    return [source for other, op in OPS if other == path for source in sources(adjgen.load(path), op)]


def sample():
    """The shortest sources that together call all that the library calls in the headers."""
    chosen, seen = [], set()
    for name, source in sorted(
        (each for path in SPECS for each in every_source(path)), key=lambda s: len(s[1])
    ):
        called = HEADER_WORDS.intersection(re.findall(r"(\w+)[<(]", re.sub("//.*", "", source)))
        if called - seen or name.partition(",")[0] in ALWAYS:
            chosen.append((name, source))
            seen |= called
    return chosen


def local_memory(module, name, source, architecture):
    """The bytes of stack frame, spill stores and spill loads of each function that has any."""
    compiled = runtime_of(module, "nvrtc").compile_source(name, source, architecture, "--ptxas-options=-v")
    report = {function: tuple(map(int, sizes)) for function, *sizes in LOCAL_MEMORY.findall(compiled.log)}
    assert compiled.cubin and report
    return {function: sizes for function, sizes in report.items() if any(sizes)}


def assert_stay_in_registers(named_sources):
    assert named_sources
    module = adjgen.load(LIBRARY / "norms.yaml")
    offenders = {}
    for name, source in named_sources:
        ceiling = STACK_CEILINGS.get(name.partition(",")[0])
        turn = zlib.crc32(name.encode()) % SHARE
        for architecture in (MAIN_ARCHITECTURE, *(() if ceiling else OTHER_ARCHITECTURES[turn : turn + 1])):
            used = local_memory(module, name, source, architecture)
            if used and (not ceiling or max(frame for frame, _, _ in used.values()) > ceiling):
                offenders[name, architecture] = used
    assert not offenders, "\n".join(f"{where}: {used}" for where, used in offenders.items())


def test_a_sample_of_the_float32_kernels_stays_in_registers():
    assert_stay_in_registers([*sample(), ("regions", REGIONS_SOURCE)])


@pytest.mark.slow
@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_all_float32_kernels_stay_in_registers(path):
    assert_stay_in_registers(every_source(path))


def with_variant(source, change):
    default = re.search(r"#define ADJGEN_VARIANT (.*)", source)[1]
    return f"#define ADJGEN_VARIANT {change(default)}\n{source}"


def in_halves(variant):
    elements = itertools.cycle(["<f16>", "<bf16>"])
    return re.sub("<real>", lambda _: next(elements), variant)


def without_first_gradient_and_result(variant):
    return variant.replace("Input<real>", "Absent", 1).replace("Output<real>", "Absent", 1)


VARIANTS = {
    "float64": lambda source: f"#define ADJGEN_REAL double\n{source}",
    "halves": lambda source: with_variant(source, in_halves),
    "absent": lambda source: with_variant(source, without_first_gradient_and_result),
    "ordered": lambda source: f"#define ADJGEN_ORDERED\n{source}",
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    ("spec", "op"),
    [
        pytest.param("dimenet", "radial_basis", marks=pytest.mark.slow),
        ("geometry", "gaussian_covariance"),
        ("graphs", "morse_energy"),
        ("norms", "layer_norm"),
    ],
)
def test_other_variants_compile(spec, op, variant):
    module = adjgen.load(LIBRARY / f"{spec}.yaml")
    name, source = next((name, source) for name, source in sources(module, op) if ".bwd," in name)
    assert (
        runtime_of(module, "nvrtc").compile_source(name, VARIANTS[variant](source), MAIN_ARCHITECTURE).cubin
    )
