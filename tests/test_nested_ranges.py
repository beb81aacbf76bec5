"""Reductions inside a range that data decides, and bands of a matrix that is never computed whole."""

import numpy as np
import pytest
import torch
from against_torch import assert_matches_torch, normal
from backends import runtime_of

SPEC = """
ops:
  within_rows:
    inputs:
      x: float[E] @Diff
      offsets: int[P]
    outputs:
      y: float[P - 1, 3]
    formula: |
      y[n] = [sum(sin(x[e] * x[j]) for e in range(offsets[n], offsets[n + 1])
                                   for j in range(offsets[n], offsets[n + 1])),
              sum(x[e] * prod(x[j] for j in range(offsets[n], e)) for e in range(offsets[n], offsets[n + 1])),
              sum(max(x[j] for j in range(offsets[n], e + 1))**2 for e in range(offsets[n], offsets[n + 1]))]

  row_attention:
    inputs:
      x: float[N, D] @Diff
      column: int[E]
      offsets: int[N + 1]
    outputs:
      y: float[N, D]
    formula: |
      score[i, j] = sum(x[i, d] * x[j, d] for d in D)
      total[n] = sum(exp(score[n, column[e]]) for e in range(offsets[n], offsets[n + 1]))
      y[n, d] = sum(exp(score[n, column[e]]) / total[n] * x[column[e], d]
                    for e in range(offsets[n], offsets[n + 1]))

  band:
    inputs:
      x: float[S, D] @Diff
    attrs:
      width: int
    outputs:
      y: float[S]
    formula: |
      score[i, j] = sum(x[i, d] * x[j, d] for d in D)
      y[i] = sum(sin(score[i, i - k]) for k in width if k <= i)
"""
LENGTHS = [3, 0, 1, 17, 2, 0, 9]
OFFSETS = np.cumsum([0, *LENGTHS])


def test_pairs_and_prefixes_within_a_row(load):
    def within_rows(x, _):
        rows = [[(x[:, None] * x).sin(), x.cumprod(0), x.cummax(0).values ** 2] for x in x.split(LENGTHS)]
        return torch.stack([torch.stack([terms.sum() for terms in row]) for row in rows])

    assert_matches_torch(load(SPEC).within_rows, within_rows, normal(OFFSETS[-1]), [OFFSETS])


def test_attention_over_compressed_rows(load):
    def row_attention(x, column, _):
        neighbours = x[column].split(LENGTHS)
        return torch.stack(
            [(keys @ query).softmax(0) @ keys for query, keys in zip(x, neighbours, strict=True)]
        )

    column = np.random.default_rng(0).integers(len(LENGTHS), size=OFFSETS[-1])
    assert_matches_torch(
        load(SPEC).row_attention, row_attention, normal((len(LENGTHS), 5)), [column, OFFSETS]
    )


def test_a_band_of_a_product(load):
    def band(x):
        return (x @ x.T).sin().tril().triu(-5).sum(1)

    assert_matches_torch(load(SPEC).band, band, normal((70, 5)), width=6)


@pytest.mark.parametrize("backend", ["cpu"])
def test_the_work_for_a_band_is_linear(load, monkeypatch):
    module, work = load(SPEC), []

    def record(_, demands, shares_scatters):
        work.append(sum(demand.work for demand in demands))
        return {}

    monkeypatch.setattr(runtime_of(module, "cpu").Cpu, "macros", record)
    for length in 500, 2000:
        module.band.bwd(np.ones(length), np.ones((length, 5)), 6)
    assert work[1] < 5 * work[0]
