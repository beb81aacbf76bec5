"""Compiles CUDA source to a cubin. It needs no GPU, so tests compile just as a first call does."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from .cache import cached_file, headers
from .precompiled import precompiled_or

INSTALL_HINT = "run `pip install '.[cuda]'` in a clone of adjgen"

# CuPy's own compiler would add -ftz=true. Contraction is off so that a recomputed value has the same bits.
OPTIONS = ("--std=c++17", "--fmad=false", "--ftz=false")


class Compiled(NamedTuple):
    cubin: bytes
    log: str


def cubin_file(name: str, source: str, architecture: str) -> Path:
    """The cubin of `source` for a GPU of an architecture such as "sm_90"."""
    # A GPU runs the cubins of earlier minor versions too.
    targets = [f"{architecture[:-1]}{minor}" for minor in range(int(architecture[-1]), -1, -1)]
    return precompiled_or(lambda: cached_cubin(name, source, architecture), name, source, "cuda", targets)


def cached_cubin(name: str, source: str, architecture: str) -> Path:
    def build(path: Path) -> None:
        path.write_bytes(compile_source(name, source, architecture).cubin)

    key = (source, *headers("cuda").values(), *OPTIONS, architecture, version())
    return cached_file(key, ".cubin", build)


def compile_source(name: str, source: str, architecture: str, *extra_options: str) -> Compiled:
    nvrtc = _library()
    includes = headers("cuda")
    texts = [text.encode() for text in includes.values()]
    names = [include.encode() for include in includes]
    options = [option.encode() for option in (*OPTIONS, f"--gpu-architecture={architecture}", *extra_options)]
    program = _result(nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", len(texts), texts, names))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        log_bytes = _fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, program)
        log = log_bytes.rstrip(b"\0").decode(errors="replace")
        if status:
            raise RuntimeError(f"NVRTC {version()} could not compile {name} for {architecture}:\n{log}")
        return Compiled(_fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, program), log)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def version() -> str:
    _, major, minor = _library().nvrtcVersion()
    return f"{major}.{minor}"


@cache
def _library() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()  # the first call loads the shared library
    except (ImportError, OSError, RuntimeError) as error:
        raise RuntimeError(
            f"CUDA kernels are compiled with NVRTC, which could not be loaded ({error}): {INSTALL_HINT}"
        ) from error
    return nvrtc


def _fetch(get_size: Any, get_contents: Any, program: Any) -> bytes:
    contents = bytearray(_result(get_size(program)))
    _result(get_contents(program, contents))
    return bytes(contents)


def _result(reply: tuple[Any, ...]) -> Any:
    """The value in one of the bindings' (status, value) replies."""
    if reply[0]:
        raise RuntimeError(f"NVRTC failed with {reply[0]!r}")
    return reply[-1]
