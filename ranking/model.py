"""The model, as crates/scoring has it, and how its weights are fitted."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sets import Json

Floats = NDArray[np.float32]

HIDDEN = 24
QUESTIONS_A_STEP = 32
LEARNING_RATE = 0.02


@dataclass
class Fitting:
    steps: int
    decay: float
    # The features of which more never makes a unit less likely.
    rising: list[str]


@dataclass
class Example:
    """The units that were scored for one query."""

    features: Floats
    # The log odds that each has for reasons outside the model, with the logarithm of how many units it stands for.
    priors: Floats
    # The parts of the answer: how much each unit is that part, and how much of the answer that part is. With no parts, there is no answer.
    parts: Floats
    part_weights: Floats


class Model:
    """Column `HIDDEN` of the weights goes straight to the sum."""

    def __init__(self, names: list[str], rising: list[str], random: np.random.Generator) -> None:
        self.names = names
        self.is_rising = np.array([name in rising for name in names])
        self.weights = random.normal(0, 0.25, (len(names), HIDDEN + 1)).astype(np.float32)
        self.bias = np.array([-0.5] * HIDDEN + [-8], np.float32)
        self.output = np.array([0.5, 0.5, 0.5, -0.5] * (HIDDEN // 4) + [1], np.float32)
        self.constrain()

    def constrain(self) -> None:
        signs = np.sign(self.output)
        self.weights[self.is_rising] = np.maximum(self.weights[self.is_rising] * signs, 0) * signs

    def gradients(self, example: Example) -> tuple[Floats, Floats]:
        """Those of the cross-entropy between the units' shares and the evidence, for the weights and for the bias."""
        sums = example.features @ self.weights + self.bias
        passes = sums > 0
        passes[:, HIDDEN] = True
        log_odds = (sums * passes) @ self.output + example.priors
        top = max(0.0, log_odds.max())
        odds = np.exp(np.maximum(log_odds - top, -60))
        errors = odds / (odds.sum() + np.exp(-top))
        if len(example.parts):
            errors = errors * example.part_weights.sum() - (example.part_weights / (example.parts @ odds)) @ example.parts * odds
        of_sums = errors[:, None] * passes * self.output
        return example.features.T @ of_sums, of_sums.sum(axis=0)

    def text(self) -> str:
        rows = [*zip(self.names, self.weights), ("(bias)", self.bias), ("(output)", self.output)]
        lines = [f"{name:<20}" + "".join(f"{weight + 0:7.2f}" for weight in weights.round(2)) for name, weights in rows]
        return "\n".join(["# Written by a script in ranking/. A feature's weight in each hidden unit, and last in the sum.", *lines, ""])


def fit(names: list[str], sets: list[list[Example]], fitting: Fitting) -> Model:
    """Adam. A set counts by the square root of its size, so that no large one decides alone."""
    random = np.random.default_rng(0)
    model = Model(names, fitting.rising, random)
    sizes = np.sqrt(list(map(len, sets)))
    parameters = [model.weights, model.bias]
    means, squares = ([np.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    for step in range(1, fitting.steps + 1):
        chosen = [sets[index] for index in random.choice(len(sets), QUESTIONS_A_STEP, p=sizes / sizes.sum())]
        of_each = [model.gradients(examples[random.integers(len(examples))]) for examples in chosen]
        gradients = [np.mean(of_parameter, axis=0) for of_parameter in zip(*of_each)]
        gradients[0] += fitting.decay * model.weights
        rate = LEARNING_RATE * (1 - step / fitting.steps)
        for parameter, gradient, mean, square in zip(parameters, gradients, means, squares):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            parameter -= rate * (mean / (1 - 0.9**step)) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
        model.constrain()
    return model


def read_trace(path: Path) -> list[tuple[Json, np.ndarray]]:
    """What the server wrote for each query since the file was last emptied."""
    traced = []
    with path.open("r+b") as file:
        while line := file.readline():
            about = json.loads(line)
            shape = len(about["units"]), len(about["features"])
            traced.append((about, np.frombuffer(file.read(4 * shape[0] * shape[1]), "<f4").reshape(shape)))
        file.truncate(0)
    return traced
