"""Recurrences. PyTorch gets a loop over time and JAX a `scan`, unless a built-in does better."""

import numpy

from benchmarks.case import BENCHMARK_SPECS, LIBRARY_SPECS, Array, Case
from benchmarks.namespace import Namespace

SPEC = BENCHMARK_SPECS / "recurrences.yaml"
# Inductor would unroll a loop over time.
LOOPED = ("inductor",)


def selective_scan(xp: Namespace, x: Array, dt: Array, A: Array, B: Array, C: Array) -> Array:
    def step(state: Array, x: Array, dt: Array, B: Array, C: Array) -> tuple[Array, Array]:
        state = xp.exp(dt[..., None] * A) * state + (dt * x)[..., None] * B[:, None]
        return state, (state * C[:, None]).sum(axis=-1)

    return xp.scan(step, xp.zeros_like(x[:, 0, :, None] * A), x, dt, B, C)[1]


def moments(
    xp: Namespace, xhat: Array, bhat: Array, da: Array, rot: Array, initial: Array, valid_len: int
) -> tuple[Array, Array]:
    def step(carried: tuple[Array, ...], x: Array, b: Array, da: Array, rot: Array) -> tuple[object, None]:
        state, m2, m1 = carried
        state = xp.exp(da)[..., None, None] * state + xp.einsum("bchp,bchr->bhpr", x, b)
        first, second = xp.unstack(state.reshape(*state.shape[:-1], -1, 2), axis=-1)
        cos, sin = xp.cos(rot)[:, :, None], xp.sin(rot)[:, :, None]
        z = xp.stack([first * cos + second * sin, second * cos - first * sin], -1).reshape(state.shape)
        return (state, m2 + z.swapaxes(-1, -2) @ z, m1 + z.sum(axis=2)), None

    m1 = xp.zeros_like(initial[:, :, 0])
    series = [each.reshape(len(each), -1, *each.shape[3:]) for each in (xhat, bhat, da)]
    start = (initial, m1[..., None] * m1[..., None, :], m1)
    return xp.scan(step, start, *(each[:, :valid_len] for each in (*series, rot)))[0][1:]


def volume_rendering(xp: Namespace, density: Array, colour: Array, spacing: Array) -> Array:
    depth = density * spacing
    weight = xp.exp(depth - xp.cumsum(depth, -1)) * (1 - xp.exp(-depth))
    return (weight[..., None] * colour).sum(axis=-2)


def biquad(xp: Namespace, x: Array, b: Array, a: Array) -> Array:
    zero = xp.zeros_like(x[:, :2])
    padded, (a1, a2) = xp.concatenate([zero, x], 1), xp.unstack(a, axis=-1)
    forward = b[:, :1] * x + b[:, 1:2] * padded[:, 1:-1] + b[:, 2:] * padded[:, :-2]

    def step(past: tuple[Array, Array], forward: Array) -> tuple[object, Array]:
        y = forward - a1 * past[0] - a2 * past[1]
        return (y, past[0]), y

    return xp.scan(step, (zero[:, 0], zero[:, 1]), forward)[1]


def compressor(
    xp: Namespace, x: Array, threshold: Array, slope: Array, attack: Array, release: Array
) -> Array:
    def step(before: Array, excess: Array) -> tuple[Array, Array]:
        reduction = before + xp.where(excess > before, attack, release) * (excess - before)
        return reduction, reduction

    excess = slope[:, None] * xp.softplus(xp.log(x**2 + 1e-6) - threshold[:, None])
    return x * xp.exp(-xp.scan(step, xp.zeros_like(slope), excess)[1])


def gated_linear_unit(
    xp: Namespace, x: Array, recurrence_gate: Array, input_gate: Array, rate: Array
) -> Array:
    a = xp.exp(-8 * xp.softplus(rate) * xp.sigmoid(recurrence_gate))
    b = xp.sqrt(1 - a**2) * xp.sigmoid(input_gate) * x
    return xp.scan(lambda h, a, b: (a * h + b,) * 2, xp.zeros_like(x[:, 0]), a, b)[1]


def gru(xp: Namespace, x: Array, W: Array, h0: Array) -> Array:
    weight = W.reshape(-1, W.shape[-1]).T

    def step(h: Array, x: Array) -> tuple[Array, Array]:
        given, mixed = xp.unstack(x, axis=1), xp.unstack((h @ weight).reshape(x.shape), axis=1)
        new = xp.tanh(given[2] + xp.sigmoid(given[0] + mixed[0]) * mixed[2])
        return (new + xp.sigmoid(given[1] + mixed[1]) * (h - new),) * 2

    return xp.scan(step, h0, x)[1]


def delta_rule(xp: Namespace, query: Array, key: Array, value: Array, decay: Array, rate: Array) -> Array:
    def step(state: Array, q: Array, k: Array, v: Array, decay: Array, rate: Array) -> tuple[Array, Array]:
        state = decay[..., None, None] * state
        error = v - (state * k[..., None]).sum(axis=-2)
        state = state + (rate[..., None] * k)[..., None] * error[..., None, :]
        return state, (state * q[..., None]).sum(axis=-2)

    start = xp.zeros_like(key[:, 0, ..., None] * value[:, 0, :, None])
    return xp.scan(step, start, query, key, value, decay, rate)[1]


def acoustic_wave(xp: Namespace, start: Array, speed: Array, steps: int) -> Array:
    square = speed**2

    def step(fields: tuple[Array, Array]) -> tuple[object, None]:
        now, past = fields
        wide = xp.pad_image(now)
        around = wide[:, :-2, 1:-1] + wide[:, 2:, 1:-1] + wide[:, 1:-1, :-2] + wide[:, 1:-1, 2:]
        return (2 * now - past + square * (around - 4 * now), now), None

    return xp.scan(step, (start, start), length=steps)[0][0]


def lorenz(xp: Namespace, start: Array, parameters: Array, steps: int, dt: float) -> Array:
    sigma, rho, beta = xp.unstack(parameters, axis=-1)

    def step(position: tuple[Array, ...]) -> tuple[object, None]:
        x, y, z = position
        return (x + dt * sigma * (y - x), y + dt * (x * (rho - z) - y), z + dt * (x * y - beta * z)), None

    return xp.stack(xp.scan(step, tuple(xp.unstack(start, axis=-1)), length=steps)[0], -1)


def unit(array: Array) -> Array:
    return array / numpy.linalg.norm(array, axis=-1, keepdims=True)


CASES = [
    Case(
        "selective_scan",
        LIBRARY_SPECS / "scans.yaml",
        size=1024,
        arguments=lambda draw, steps: {
            "x": draw.normal(2, steps, 256),
            "dt": draw.uniform(0.001, 0.1, 2, steps, 256),
            "A": draw.uniform(-16, -1, 256, 16),
            "B": draw.normal(2, steps, 16),
            "C": draw.normal(2, steps, 16),
        },
        formula=selective_scan,
        skip=LOOPED,
    ),
    Case(
        "moments",
        LIBRARY_SPECS / "mamba.yaml",
        size=8,
        arguments=lambda draw, chunks: {
            "xhat": draw.normal(2, chunks, 64, 1, 8, 64),
            "bhat": draw.normal(2, chunks, 64, 1, 8, 64),
            "da": draw.uniform(-1, -0.01, 2, chunks, 64, 8),
            "rot": draw.normal(2, chunks * 64, 8, 32),
            "initial": draw.normal(2, 8, 64, 64),
            "valid_len": chunks * 64,
        },
        formula=moments,
        skip=LOOPED,
    ),
    Case(
        "volume_rendering",
        SPEC,
        size=128,
        arguments=lambda draw, samples: {
            "density": draw.uniform(0, 4, 8192, samples),
            "colour": draw.uniform(0, 1, 8192, samples, 3),
            "spacing": draw.uniform(0, 2 / samples, 8192, samples),
        },
        formula=volume_rendering,
        without_gradient=("spacing",),
    ),
    Case(
        "biquad",
        SPEC,
        size=8192,
        arguments=lambda draw, steps: {
            "x": draw.normal(64, steps),
            "b": draw.normal(64, 3),
            "a": draw.uniform(-0.4, 0.4, 64, 2),
        },
        formula=biquad,
        skip=LOOPED,
    ),
    Case(
        "compressor",
        SPEC,
        size=8192,
        arguments=lambda draw, steps: {
            # Loud and quiet samples are far apart, so that rounding never picks the other branch.
            "x": draw.uniform(1, 1.2, 64, steps) * numpy.float32([0.01, 1])[draw.integers(2, 64, steps)],
            "threshold": draw.uniform(-3, -2, 64),
            "slope": draw.uniform(0.2, 0.4, 64),
            "attack": draw.uniform(0.02, 0.04, 64),
            "release": draw.uniform(0.01, 0.02, 64),
        },
        formula=compressor,
        skip=LOOPED,
    ),
    Case(
        "gated_linear_unit",
        SPEC,
        size=512,
        arguments=lambda draw, steps: {
            "x": draw.normal(4, steps, 512),
            "recurrence_gate": draw.normal(4, steps, 512),
            "input_gate": draw.normal(4, steps, 512),
            "rate": draw.uniform(-3, -1, 512),
        },
        formula=gated_linear_unit,
        skip=LOOPED,
    ),
    Case(
        "gru",
        SPEC,
        size=256,
        arguments=lambda draw, steps: {
            "x": draw.normal(32, steps, 3, 64),
            "W": draw.normal(3, 64, 64) / 8,
            "h0": draw.normal(32, 64),
        },
        formula=gru,
        skip=LOOPED,
    ),
    Case(
        "delta_rule",
        SPEC,
        size=256,
        arguments=lambda draw, steps: {
            "query": draw.normal(2, steps, 4, 64),
            "key": unit(draw.normal(2, steps, 4, 64)),
            "value": draw.normal(2, steps, 4, 64),
            "decay": draw.uniform(0.9, 1, 2, steps, 4),
            "rate": draw.uniform(0, 1, 2, steps, 4),
        },
        formula=delta_rule,
        skip=LOOPED,
    ),
    Case(
        "acoustic_wave",
        SPEC,
        size=200,
        arguments=lambda draw, steps: {
            "start": draw.normal(4, 96, 128),
            "speed": draw.uniform(0.3, 0.5, 96, 128),
            "steps": steps,
        },
        formula=acoustic_wave,
        skip=LOOPED,
    ),
    Case(
        "lorenz",
        SPEC,
        size=500,
        arguments=lambda draw, steps: {
            "start": draw.normal(4096, 3),
            "parameters": draw.uniform(0.9, 1.1, 4096, 3) * numpy.float32([10, 28, 8 / 3]),
            "steps": steps,
            "dt": 0.5 / steps,
        },
        formula=lorenz,
        skip=LOOPED,
    ),
]
