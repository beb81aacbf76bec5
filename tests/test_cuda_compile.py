"""NVRTC compiles every kernel in the library, and ptxas keeps the float32 ones in registers."""

import itertools
import re
import zlib
from pathlib import Path

import adjgen
import pytest
from adjgen.locations import LIBRARY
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
    "selective_scan.bwd": 1536,
    "selective_scan.bwd_bwd": 3840,
    "selective_scan.jvp": 896,
}

OPS = [
    pytest.param(path, name, id=f"{path.stem}.{name}") for path, name in distinct_ops(LIBRARY.rglob("*.yaml"))
]
LOCAL_MEMORY = re.compile(
    r"Function properties for (\w+)\n"
    r".*?(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads"
)


def sources(module, op):
    """The name and text of each schedule of each of the op's passes."""
    files = sorted(Path(module.__file__).parent.glob(f"_kernels/**/{op}.*.cu"))
    assert files
    for file in files:
        text = file.read_text("utf-8")
        for schedule in re.findall(r"^#if ADJGEN_SCHEDULE == (\d+)", text, re.MULTILINE):
            yield f"{file.stem}, schedule {schedule}", f"#define ADJGEN_SCHEDULE {schedule}\n{text}"


def local_memory(module, name, source, architecture):
    """The bytes of stack frame, spill stores and spill loads of each function that has any."""
    compiled = runtime_of(module, "nvrtc").compile_source(name, source, architecture, "--ptxas-options=-v")
    report = {function: tuple(map(int, sizes)) for function, *sizes in LOCAL_MEMORY.findall(compiled.log)}
    assert compiled.cubin and "merge_region" in report
    return {function: sizes for function, sizes in report.items() if any(sizes)}


@pytest.mark.parametrize(("path", "op"), OPS)
def test_float32_kernels_stay_in_registers(path, op):
    module = adjgen.load(path)
    offenders = {}
    for name, source in sources(module, op):
        ceiling = STACK_CEILINGS.get(name.partition(",")[0])
        turn = zlib.crc32(name.encode()) % SHARE
        for architecture in (MAIN_ARCHITECTURE, *(() if ceiling else OTHER_ARCHITECTURES[turn : turn + 1])):
            used = local_memory(module, name, source, architecture)
            if used and (not ceiling or max(frame for frame, _, _ in used.values()) > ceiling):
                offenders[name, architecture] = used
    assert not offenders, "\n".join(f"{where}: {used}" for where, used in offenders.items())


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
    ("spec", "op"), [("dimenet", "radial_basis"), ("graphs", "morse_energy"), ("norms", "layer_norm")]
)
def test_other_variants_compile(spec, op, variant):
    module = adjgen.load(LIBRARY / f"{spec}.yaml")
    name, source = next((name, source) for name, source in sources(module, op) if ".bwd," in name)
    assert (
        runtime_of(module, "nvrtc").compile_source(name, VARIANTS[variant](source), MAIN_ARCHITECTURE).cubin
    )
