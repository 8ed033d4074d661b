"""Simulated code-by-week grids, and the paper's network written the usual, dense way."""

import numpy as np
import pandas as pd
import torch
from scipy import sparse, special
from torch.nn import functional

from omopfeat.models.learners.cnn.network import Network


def as_matrix(person, code, week, days, groups, weeks, age, male):
    """Events as a matrix with a column for each non-empty cell. `groups` has each code's group."""
    cells = (days.astype(np.float32), (person, code * weeks + week))
    grid = sparse.csr_matrix(cells, shape=(len(age), len(groups) * weeks))
    grid.data = grid.data.clip(0, 7)
    used = np.flatnonzero(np.bincount(grid.indices))
    keys = np.array([f"C{code:04}" for code in range(len(groups))])[used // weeks]
    columns = pd.DataFrame(
        {
            "kind": "grid",
            "domain": "condition",
            "key": keys,
            "group": np.asarray(groups)[used // weeks],
            "bin": pd.array(used % weeks, dtype="Int64"),
        }
    )
    extras = pd.DataFrame({"kind": "demographic", "domain": "demographic", "key": ["age", "male"]})
    columns = pd.concat([columns, extras], ignore_index=True)
    columns = columns.assign(name=columns["key"], concept_id=None, level=None)
    extras = sparse.csr_matrix(np.column_stack([age, male]), dtype=np.float32)
    X = sparse.hstack([grid[:, used], extras], format="csr")
    X.sort_indices()
    return X, columns.astype({"concept_id": "Int64", "level": "str"})


def timing_only(people, seed, codes=20, weeks=52):
    """Everyone has the first code three times: cases late in the window, and the others early."""
    random = np.random.default_rng(seed)
    y, noise = random.random(people) < 0.3, 8 * people
    person = np.append(np.repeat(np.arange(people), 3), random.integers(people, size=noise))
    code = np.append(np.zeros(3 * people, int), random.integers(1, codes, noise))
    week = random.integers(weeks // 2, size=3 * people) + np.repeat(y, 3) * (weeks // 2)
    week = np.append(week, random.integers(weeks, size=noise))
    groups = [f"G{code // 7}" for code in range(codes)]
    age, male = random.integers(20, 90, people), random.random(people) < 0.5
    return *as_matrix(person, code, week, np.ones(len(code)), groups, weeks, age, male), y


def claims(people, seed, diagnoses=993, drugs=699, weeks=157):
    """Three years of claims. Risk rises with age and with 20 codes, most when they are recent.

    Returns the matrix, its columns, the labels and the true log-odds.
    """
    random, codes = np.random.default_rng(seed), diagnoses + drugs
    popularity = random.permutation(1 / (np.arange(codes) + 10))
    person = np.repeat(np.arange(people), random.negative_binomial(2, 2 / 62, people))
    code = random.choice(codes, len(person), p=popularity / popularity.sum())
    # Most episodes are one visit or a short course. One in ten goes on for months.
    chronic, drug = random.random(len(code)) < 0.1, code >= diagnoses
    length = np.where(chronic, random.geometric(np.where(drug, 1 / 70, 1 / 15)), 0)
    length += random.geometric(0.6, len(code))
    first, gap = random.integers(weeks, size=len(code)), np.where(drug, 1, 4)
    length = np.minimum(length, (weeks - 1 - first) // gap + 1)

    effect = np.zeros(codes)
    effect[random.choice(np.argsort(-popularity)[:100], 20, replace=False)] = 1.5
    age, male = random.integers(20, 90, people), random.random(people) < 0.5
    risk = np.bincount(person, effect[code] * (first / weeks) ** 2, people) + 0.03 * age + male / 2
    risk -= np.quantile(risk, 0.86)
    y = random.random(people) < special.expit(risk)

    episode = np.repeat(np.arange(len(code), dtype=np.int32), length)
    week = np.arange(len(episode)) - (length.cumsum() - length)[episode]
    week = first[episode] + gap[episode] * week
    days = np.where(drug, np.where(chronic, 7, 3), 1).astype(np.int8)[episode]
    groups = [f"S{19 * code // diagnoses:02}" for code in range(diagnoses)] + ["drugs"] * drugs
    return *as_matrix(person[episode], code[episode], week, days, groups, weeks, age, male), y, risk


class DenseNetwork(Network):
    """One image for each group, through Conv2d, ReLU and MaxPool2d; the layers after are shared."""

    def __init__(self, columns, *arguments):
        super().__init__(*arguments)
        self.in_grid = (columns["kind"] == "grid").to_numpy()
        cells = columns[self.in_grid]
        self.heights, top = [], {}
        for _, group in cells.groupby("group"):
            keys = sorted(set(zip(group["domain"], group["key"], strict=True)))
            top |= {key: sum(self.heights) + row for row, key in enumerate(keys)}
            self.heights.append(len(keys) + -len(keys) % 3)
        row = np.array([top[key] for key in zip(cells["domain"], cells["key"], strict=True)])
        self.pixel = np.full(len(columns), -1)
        self.pixel[self.in_grid] = row * self.filters.shape[1] + cells["bin"].to_numpy(int)

    def pooled(self, X):
        cells, scale, bins = X.tocoo(), self.layout.scale, self.filters.shape[1]
        # The spare pixel at the end takes age and sex.
        images = np.zeros((X.shape[0], sum(self.heights) * bins + 1), dtype=np.float32)
        images[cells.row, self.pixel[cells.col]] = cells.data * scale[cells.col]
        images = (
            torch.from_numpy(images)[:, :-1].to(self.filters.device).unflatten(1, (1, -1, bins))
        )
        if self.layout.damping:
            images = images / images.sum(3, keepdim=True).clamp(min=1e-9) ** self.layout.damping
        parts = []
        for group, image in enumerate(images.split(self.heights, 2)):
            kernels = self.filters[group].T[:, None, None]
            responses = functional.conv2d(image, kernels, self.filter_offsets[group]).relu()
            parts.append(functional.max_pool2d(responses, (3, 1)).transpose(1, 2).flatten(1))
        outside = np.flatnonzero(~self.in_grid)
        extras = (X[:, outside].toarray() - self.layout.centres) * scale[outside]
        return torch.cat(parts, dim=1), torch.from_numpy(extras).to(images)
