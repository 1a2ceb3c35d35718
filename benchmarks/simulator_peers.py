"""Algorithm 1 and optax's Adam in float64 JAX, each workload in the fastest way found.

A scan over whole arrays beats jit(vmap(scan)) by 2 to 9 times. Except for spikes, it is also quicker to
draw the noise with numpy, some steps at a time, than inside the scan.
"""

import math
import os
from collections.abc import Callable
from typing import NamedTuple

# The second flag compiles a whole scan as one kernel. XLA reads its flags on import.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_cpu_prefer_vector_width=512 "
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000",
)

import jax
import jax.numpy as jnp
import numpy as np
import optax

jax.config.update("jax_enable_x64", True)


class Peer(NamedTuple):
    """``gap`` and ``gradient`` take an array (d, runs); ``gap`` sums over its first axis."""

    gap: Callable
    gradient: Callable
    noise: Callable | None  # (numpy generator, shape) -> array; None draws the plateau's spikes in the scan
    chunk: int  # the steps drawn at a time; for spikes, the runs in a scan
    unroll: int = 1


def gaussian(rng, shape):
    return rng.standard_normal(shape)


def pareto(rng, shape):
    signed = 2 * rng.random(shape) - (1 - 2.0**-53)
    return np.copysign(np.exp(np.log(np.abs(signed)) * (-1 / 3)), signed)


def student(rng, shape):
    radius = np.sqrt(3 * (np.exp(np.log(1 - rng.random(shape)) * (-2 / 3)) - 1))
    return radius * np.cos(2 * math.pi * rng.random(shape))


def quartic(noise, chunk, unroll=1):
    return Peer(lambda x: (0.25 * jnp.square(x * x)).sum(0), lambda x: x * x * x, noise, chunk, unroll)


def cosh(noise, chunk):
    """XLA's exp is much faster than its cosh and sinh."""
    return Peer(
        lambda x: (0.5 * (jnp.exp(x) + 1 / jnp.exp(x)) - 1).sum(0),
        lambda x: 0.5 * (jnp.exp(x) - 1 / jnp.exp(x)),
        noise,
        chunk,
    )


def plateau(delta, T, chunk, unroll=1):
    chi = (delta * T) ** -0.25
    L, a = 16 * math.sqrt(8) / chi, 1 / 8

    def gap(x):
        up, flat, down = jnp.clip(x + 2 * L, 0, L), jnp.clip(x + L, 0, L - a), jnp.clip(x + a, 0, a)
        return (chi * (up * up * (0.5 / L) + flat + down - down * down * (0.5 / a))).sum(0)

    def gradient(x):
        return jnp.clip(jnp.minimum((x + 2 * L) * (chi / L), x * (-chi / a)), 0, chi)

    return Peer(gap, gradient, None, chunk, unroll)


def coupled(noise, chunk):
    def gap(x):
        return (jnp.log(1 + (x[:-1] - x[1:]) ** 2) + (x[:-1] * x[1:] - 1) ** 2 / 4).sum(0)

    return Peer(gap, jax.grad(lambda x: gap(x).sum()), noise, chunk)


def algorithm_1(T: int, beta1: float) -> optax.GradientTransformation:
    """At alpha_bar = 1. By hand, as optax cannot leave out its bias correction."""

    def update(g, state):
        m = beta1 * state[0] + (1 - beta1) * g if beta1 else state[0]
        v = (1 - 1 / T) * state[1] + g * g * (1 / T)
        return -(T**-0.5) * (m if beta1 else g) / (jnp.sqrt(v) + 1e-8), (m, v)

    return optax.GradientTransformation(lambda x: (jnp.zeros_like(x), jnp.ones_like(x)), update)


def stock_adam(clip: float | None) -> optax.GradientTransformation:
    """Each column is a run, and is clipped by its own norm. That is quicker than optax's clip under vmap."""
    adam = optax.adam(1e-3)

    def update(g, state):
        return adam.update(g * jnp.minimum(1, clip / (jnp.sqrt((g * g).sum(0)) + 1e-6)), state)

    return optax.GradientTransformation(adam.init, update) if clip else adam


def runner(peer: Peer, optimiser, runs: int, d: int, T: int, start: float, lookahead: float = 0):
    """A job that returns stationarity, max Psi and the mean norm. It compiles on its first call.

    Psi is measured ``lookahead`` steps beyond theta.
    """
    block, delta = runs if peer.noise else min(runs, peer.chunk), 0.1

    def first():
        x = jnp.full((d, block), start, jnp.float64)
        return x, optimiser.init(x), jnp.zeros(block), jnp.zeros(block), peer.gap(x)

    def step(state, noise):
        x, moments, squares, norms, top = state
        gradient = peer.gradient(x)
        change, moments = optimiser.update(gradient + noise, moments)
        x += change
        squared = (gradient * gradient).sum(0)
        norm = jnp.abs(gradient[0]) if d == 1 else jnp.sqrt(squared)
        top = jnp.maximum(top, peer.gap(x + lookahead * change if lookahead else x))
        return (x, moments, squares + squared, norms + norm, top), None

    def spiked_step(carry, _):
        key, fresh = jax.random.split(carry[0])
        u, height = jax.random.uniform(fresh, (block,))[None], math.sqrt(T / (2 * delta))
        noise = jnp.where(u < delta / T, height, jnp.where(u < 2 * delta / T, -height, 0.0))
        return (key, step(carry[1], noise)[0]), None

    begin, finish = jax.jit(first), jax.jit(lambda state: (state[2] / T, state[4] + 1, state[3] / T))
    advance = jax.jit(
        lambda state, noise: jax.lax.scan(step, state, noise, unroll=peer.unroll)[0], donate_argnums=0
    )
    spiked = jax.jit(
        lambda key: jax.lax.scan(spiked_step, (key, first()), length=T - 1, unroll=peer.unroll)[0][1]
    )

    def run_block(index):
        if peer.noise is None:
            return finish(spiked(jax.random.key(index)))
        rng, state = np.random.Generator(np.random.SFC64(index)), begin()
        for t in range(0, T - 1, peer.chunk):
            state = jax.block_until_ready(
                advance(state, peer.noise(rng, (min(peer.chunk, T - 1 - t), d, block)))
            )
        return finish(state)

    return lambda: np.concatenate([run_block(index) for index in range(runs // block)], axis=1)
