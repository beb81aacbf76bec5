"""Hand-written kernels on the emulator: that it catches what a GPU might, and the CUDA headers' own logic."""

import struct
from string import Template

import numpy as np
import pytest
from adjgen.runtime.description import Fault, Kernel
from adjgen.runtime.device import CLEAR_ENTRY, MERGE_ENTRY, Demand, Job, Launch, Region, Step
from cuda_host import Emulator, emulator

SOURCE = Template("""
#define ADJGEN_REAL $real
#include "cuda/target.h"
namespace adjgen {
struct Instance {
  Context context;
  Input<real> source;
  Output<real> result;
  i64 count;

  ADJGEN_KERNEL void kernel_0(const Worker worker) const {
    const auto x = worker.whole(source);
    const auto y = worker.whole(result);
    const auto scratch = worker.own(context, Buffer<real>{0, 0});
    const auto each_item = [&](auto body) { each_lane(0, count, body); };
    $body
  }
};
}
ADJGEN_ENTRY(kernel_0)
""")


def prepare(body, *, real="float", lanes=128, steps=(), faults=(), device=None):
    device = device or emulator()
    demand = Demand(Kernel(True, tuple, True, int, int, (), scatters="scatter<" in body), 1, 1, 1, 0)
    macros = device.macros([demand], shares_scatters=False)
    source = "".join(f"#define ADJGEN_{name} {value}\n" for name, value in macros.items())
    steps = steps or (Step(0, Launch(workers=1), lanes=lanes),)
    job = Job("test", source + SOURCE.substitute(real=real, body=body), steps, 4096, faults)
    return device.prepare(job)


def words(x, y, count):
    return struct.pack("32xQ48xQ48xq", x.ctypes.data, y.ctypes.data, count)


def run(body, x, *, outputs=None, count=None, **options):
    """What one block writes to `y`, which starts as zeros."""
    y = np.zeros(outputs or x.size, x.dtype)
    real = "float" if x.dtype == np.float32 else "double"
    prepare(body, real=real, **options)(words(x, y, x.size if count is None else count), None)
    return y


@pytest.mark.parametrize("partner", ["i ^ 1", "i ^ 64"], ids=["within a warp", "between warps"])
def test_a_missing_barrier_gives_a_wrong_answer(partner):
    write = "each_item([&](Lane i) { store(scratch, i, load(x, i)); });"
    read = f"each_item([&](Lane i) {{ store(y, i, load(scratch, Ints({partner}), i.active())); }});"
    x = np.arange(128, dtype=np.float32)
    assert sorted(run(write + "barrier();" + read, x)) == list(x)
    assert np.isnan(run(write + read, x)).any()


def test_a_missing_barrier_before_an_overwrite_gives_a_wrong_answer():
    body = """
        each_item([&](Lane i) { store(scratch, i, load(x, i)); });
        barrier();
        each_item([&](Lane i) { store(y, i, load(scratch, Ints(i ^ 64), i.active())); });
        each_item([&](Lane i) { store(scratch, i, Zero()); });
    """
    assert not run(body, np.ones(128, np.float32)).all()


@pytest.mark.parametrize("threads", [5, 32])
def test_a_barrier_that_some_threads_skip_is_reported(threads):
    x = np.ones(3, np.float32)
    with pytest.raises(AssertionError, match="disagree about a barrier"):
        run("if (thread_index() < count) barrier();", x, count=threads)
    run("if (thread_index() < count) barrier();", x, count=128)


def test_a_write_past_the_workspace_is_reported():
    with pytest.raises(AssertionError, match="past its workspace"):
        run("store(scratch, 1024, real(1));", np.ones(1, np.float32))


def test_a_fault_is_raised_once_at_the_next_call():
    class Deferring(Emulator):
        def prepare(self, job):
            return super(Emulator, self).prepare(job)

    faults = (Fault(ZeroDivisionError, "first"), Fault(IndexError, "second"))
    call = prepare("report(context, 2, thread_index() == count);", faults=faults, device=Deferring())
    x = np.ones(1, np.float32)
    call(words(x, x, 70), None)
    with pytest.raises(IndexError, match=r"second.*earlier call"):
        call(words(x, x, -1), None)
    call(words(x, x, -1), None)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [2, 3, 16, 42, 256])
def test_rows_are_transposed(size, dtype):
    backwards = ", ".join(f"row[{column}]" for column in reversed(range(size)))
    body = f"""each_item([&](Lane i) {{
        const auto row = load_row<{size}>(x, 1, i);
        store_row(y, 0, i, {backwards});
    }});"""
    rows = 135
    x = np.arange(1 + rows * size, dtype=dtype)
    expected = np.append(x[1:].reshape(rows, size)[:, ::-1], 0)
    np.testing.assert_array_equal(run(body, x, count=rows), expected)


@pytest.mark.parametrize("lanes", [32, 256])
def test_every_thread_gets_the_same_total(lanes):
    body = """
        Total<Add, real> sum;
        Total<Max, real> top;
        each_lane(0, count, [&](Lane i) { sum.add(load(x, i), i); top.add(load(x, i), i); }, sum);
        const auto first = sum.value(), second = top.value();
        each_item([&](Lane i) { store_row(y, 0, i, first, second); });
    """
    x = -np.random.default_rng(0).random(1100, np.float32)
    totals = np.unique(run(body, x, outputs=2 * x.size, lanes=lanes).reshape(-1, 2), axis=0)
    np.testing.assert_allclose(totals, [[x.sum(dtype=float), x.max()]], rtol=3e-7)


def test_scatters_have_a_fixed_order_only_when_asked(monkeypatch):
    body = "each_item([&](Lane i) { scatter<Add>(y, Ints(i % 3), load(x, i), i.active()); });"
    x = np.random.default_rng(0).standard_normal(300)
    in_order = [np.cumsum(x[start::3])[-1] for start in range(3)]
    monkeypatch.delenv("ADJGEN_DETERMINISTIC", raising=False)
    atomic = [run(body, x, outputs=3) for _ in range(5)]
    np.testing.assert_allclose(atomic, [in_order] * 5)
    assert len(np.unique(atomic, axis=0)) > 1
    monkeypatch.setenv("ADJGEN_DETERMINISTIC", "1")
    np.testing.assert_array_equal([run(body, x, outputs=3) for _ in range(5)], [in_order] * 5)


def test_atomic_max_and_product_propagate_nan():
    body = """each_item([&](Lane i) {
        scatter<Max>(y, Ints(i % 2), load(x, i), i.active());
        store(y, 2, real(1));
        barrier();
        scatter<Multiply>(y, Ints(2), load(x, i), i.active() & (i % 2 == 0));
    });"""
    np.testing.assert_array_equal(run(body, np.array([2, 1, 5, np.nan, 3, 4]), outputs=3), [5, np.nan, 30])


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
@pytest.mark.parametrize("combine", range(4), ids=["add", "multiply", "max", "min"])
@pytest.mark.parametrize(("copies", "elements"), [(1, 1), (3, 1500), (40, 70), (1056, 6)])
def test_regions_are_merged_and_cleared(copies, elements, combine, dtype):
    reduce = (np.add, np.multiply, np.maximum, np.minimum)[combine].reduce
    workspace = np.random.default_rng(0).uniform(-2, 2, (copies, elements + 2))
    workspace = workspace if dtype == np.float64 else (workspace * 9).astype(dtype) | 1
    before = workspace.copy()
    region = Region(8, elements, copies, elements + 2, combine, dtype == np.int64)

    def apply(entry):
        prepare("", steps=(Step(entry, region=region),))(b"", workspace.ctypes.data)

    apply(MERGE_ENTRY)
    np.testing.assert_allclose(workspace[0, 1:-1], reduce(before)[1:-1], rtol=1e-9)
    apply(CLEAR_ENTRY)
    np.testing.assert_array_equal(reduce([before, workspace])[:, 1:-1], before[:, 1:-1])
    np.testing.assert_array_equal(workspace[:, [0, -1]], before[:, [0, -1]])


def test_float32_sine_and_cosine_are_accurate_at_any_size():
    generator = np.random.default_rng(0)
    any_size = generator.integers(0, 0x7F800000, 20_000, np.uint32).view(np.float32)
    near_zeros = (np.arange(1, 70_000) * np.pi / 2).astype(np.float32)
    x = np.concatenate([any_size, -any_size, near_zeros, generator.uniform(-9, 9, 20_000).astype(np.float32)])
    x = np.append(x, np.float32([-0.0, np.inf, -np.inf, np.nan]))
    body = "each_item([&](Lane i) { store_row(y, 0, i, sin(load(x, i)), cos(load(x, i))); });"
    y = run(body, x, outputs=2 * x.size).reshape(-1, 2)
    with np.errstate(invalid="ignore"):
        expected = np.stack([np.sin(x, dtype=float), np.cos(x, dtype=float)], axis=1)
    np.testing.assert_allclose(y, expected, rtol=2e-7)
    assert np.signbit(y[-4, 0])


class H100(Emulator):
    processors = 132
    threads_per_processor = 2048
    fewest_lanes = 32


@pytest.mark.parametrize(
    ("tiles_lanes", "extent", "lane_extent", "lanes", "fewest_workers"),
    [
        pytest.param(True, 1 << 33, 1, 256, 1000, id="huge elementwise"),
        pytest.param(True, 10_000, 1, 64, 132, id="small elementwise"),
        pytest.param(False, 100_000, 4096, 256, 1000, id="long rows"),
        pytest.param(False, 100_000, 64, 32, 4000, id="short rows"),
        pytest.param(False, 8, 200, 256, 8, id="few rows"),
    ],
)
def test_the_grid_fills_an_h100(tiles_lanes, extent, lane_extent, lanes, fewest_workers):
    demand = Demand(Kernel(True, tuple, tiles_lanes, int, int, ()), 1, extent, lane_extent, 0)
    device = H100()
    launch = device.share(demand, most_workers=1 << 30)
    assert device.lanes(demand) == lanes
    assert fewest_workers <= launch.workers <= launch.tasks
    assert (launch.tiles - 1) * launch.tile < extent <= launch.tiles * launch.tile
    assert not tiles_lanes or launch.tile % lanes == 0
