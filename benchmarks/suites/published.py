"""Dense ops from published formulas, whose specs are not part of the library."""

import math

import jax
import numpy
from torch.nn import functional

from benchmarks.case import BENCHMARK_SPECS, Array, Case, Draw
from benchmarks.namespace import Namespace


def facing_up(draw: Draw, count: int) -> Array:
    """Directions less than 90° from each other. At a kink, float32 and the reference could part ways."""
    return draw.uniform(-0.5, 0.5, count, 3) + numpy.float32([0, 0, 1.25])


def cook_torrance(
    xp: Namespace, normal: Array, view: Array, light: Array, albedo: Array, roughness: Array, metallic: Array
) -> Array:
    def dot(a: Array, b: Array) -> Array:
        return (a * b).sum(axis=-1, keepdims=True)

    def unit(vector: Array) -> Array:
        return vector * xp.rsqrt(dot(vector, vector))

    normal, view, light = unit(normal), unit(view), unit(light)
    half = unit(view + light)
    roughness, metallic = roughness[:, None], metallic[:, None]
    n_dot_v, n_dot_l = xp.clip(dot(normal, view), min=1e-4), xp.clip(dot(normal, light), min=1e-4)
    alpha_squared = roughness**4
    distribution = alpha_squared / (math.pi * (dot(normal, half) ** 2 * (alpha_squared - 1) + 1) ** 2)
    k = (roughness + 1) ** 2 / 8
    masking = n_dot_v / (n_dot_v * (1 - k) + k) * n_dot_l / (n_dot_l * (1 - k) + k)
    head_on = 0.04 * (1 - metallic) + albedo * metallic
    fresnel = head_on + (1 - head_on) * (1 - dot(view, half)) ** 5
    specular = distribution * masking / (4 * n_dot_v * n_dot_l) * fresnel
    diffuse = (1 - metallic) / math.pi * (1 - fresnel) * albedo
    return (diffuse + specular) * n_dot_l


def distillation_loss(xp: Namespace, student: Array, teacher: Array, temperature: float) -> Array:
    log_p, log_q = xp.log_softmax(teacher / temperature), xp.log_softmax(student / temperature)
    return temperature**2 * (xp.exp(log_p) * (log_p - log_q)).sum(axis=-1)


def matern_sum(xp: Namespace, x: Array, y: Array, weight: Array, lengthscale: Array) -> Array:
    # `torch.cdist` has no second derivative. A component at a time avoids an innermost axis of 3.
    components = zip(xp.unstack(x, axis=-1), xp.unstack(y, axis=-1), strict=True)
    dx, dy, dz = (first[:, None] - second for first, second in components)
    s = xp.sqrt(dx**2 + dy**2 + dz**2) * (math.sqrt(5) / lengthscale)
    return ((1 + s + s**2 / 3) * xp.exp(-s)) @ weight


def gaussian_sum(xp: Namespace, x: Array, y: Array, weight: Array, lengthscale: Array) -> Array:
    # Expanding the square turns most of the work into a matrix product, as kernel libraries do.
    x, y = x / lengthscale, y / lengthscale
    return xp.exp(x @ y.T - (x**2).sum(axis=-1, keepdims=True) / 2 - (y**2).sum(axis=-1) / 2) @ weight


def black_scholes(
    xp: Namespace, spot: Array, strike: Array, expiry: Array, volatility: Array, rate: Array
) -> Array:
    spread = volatility * xp.sqrt(expiry)
    d1 = (xp.log(spot / strike) + (rate + volatility**2 / 2) * expiry) / spread
    return spot * xp.normal_cdf(d1) - strike * xp.exp(-rate * expiry) * xp.normal_cdf(d1 - spread)


def project_points(xp: Namespace, point: Array, focal: Array, centre: Array, distortion: Array) -> Array:
    x, y, depth = xp.unstack(point, axis=-1)
    k1, k2, p1, p2, k3 = xp.unstack(distortion)
    x, y = x / depth, y / depth
    r2 = x**2 + y**2
    radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
    u = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x**2)
    v = y * radial + p1 * (r2 + 2 * y**2) + 2 * p2 * x * y
    return xp.stack([focal[0] * u + centre[0], focal[1] * v + centre[1]], axis=-1)


def kernel_arguments(draw: Draw, count: int, features: int) -> dict[str, Array]:
    return {
        "x": draw.normal(count, features),
        "y": draw.normal(2048, features),
        "weight": draw.normal(2048),
        "lengthscale": numpy.array(math.sqrt(features) / 2, dtype=numpy.float32),
    }


CASES = [
    Case(
        "cook_torrance",
        BENCHMARK_SPECS / "shading.yaml",
        size=500_000,
        arguments=lambda draw, count: {
            "normal": facing_up(draw, count),
            "view": facing_up(draw, count),
            "light": facing_up(draw, count),
            "albedo": draw.uniform(0, 1, count, 3),
            "roughness": draw.uniform(0.4, 1, count),
            "metallic": draw.uniform(0, 1, count),
        },
        formula=cook_torrance,
    ),
    Case(
        "distillation_loss",
        BENCHMARK_SPECS / "networks.yaml",
        size=128,
        arguments=lambda draw, tokens: {
            "student": 2 * draw.normal(tokens, 32_000),
            "teacher": 2 * draw.normal(tokens, 32_000),
            "temperature": 2.0,
        },
        formula=distillation_loss,
        without_gradient=("teacher",),
    ),
    Case(
        "matern_sum",
        BENCHMARK_SPECS / "kernels.yaml",
        size=2048,
        arguments=lambda draw, count: kernel_arguments(draw, count, features=3),
        formula=matern_sum,
    ),
    Case(
        "gaussian_sum",
        BENCHMARK_SPECS / "kernels.yaml",
        size=2048,
        arguments=lambda draw, count: kernel_arguments(draw, count, features=16),
        formula=gaussian_sum,
    ),
    Case(
        "black_scholes",
        BENCHMARK_SPECS / "pricing.yaml",
        size=2_000_000,
        arguments=lambda draw, count: {
            "spot": draw.uniform(50, 150, count),
            "strike": draw.uniform(50, 150, count),
            "expiry": draw.uniform(0.1, 3, count),
            "volatility": draw.uniform(0.1, 0.6, count),
            "rate": numpy.array(0.03, dtype=numpy.float32),
        },
        formula=black_scholes,
        without_gradient=("strike",),
    ),
    Case(
        "project_points",
        BENCHMARK_SPECS / "camera.yaml",
        size=1_000_000,
        arguments=lambda draw, count: {
            "point": facing_up(draw, count),
            "focal": numpy.float32([520, 515]),
            "centre": numpy.float32([320, 240]),
            "distortion": numpy.float32([-0.28, 0.07, 0.002, -0.001, 0.01]),
        },
        formula=project_points,
    ),
    Case(
        "batch_norm",
        BENCHMARK_SPECS / "networks.yaml",
        size=16_384,
        arguments=lambda draw, rows: {
            "x": draw.normal(rows, 256),
            "gamma": draw.normal(256),
            "beta": draw.normal(256),
        },
        torch=lambda x, gamma, beta: functional.batch_norm(x, None, None, gamma, beta, training=True),
        jax=lambda x, gamma, beta: jax.nn.standardize(x, axis=0, epsilon=1e-5) * gamma + beta,
    ),
    Case(
        "snake",
        BENCHMARK_SPECS / "networks.yaml",
        size=16,
        arguments=lambda draw, clips: {
            "x": draw.normal(clips, 128, 2048),
            "alpha": draw.uniform(0.5, 2, 128, 1),
        },
        formula=lambda xp, x, alpha: x + xp.sin(alpha * x) ** 2 * (1 / alpha),
    ),
]
