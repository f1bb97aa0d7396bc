"""Trains a DensityLayer and a GRU on a task that needs memory, and on one that needs forgetting.

python beside_a_gru.py accuracy.png
"""

import itertools
import sys
from collections.abc import Callable

import torch
from assay.density import DensityLayer
from torch import Tensor

Task = Callable[[int, int], tuple[Tensor, Tensor]]
SYMBOLS, WIDTH, TRAINED_STEPS, TESTED_STEPS = 6, 16, 24, 240
ORDERS = list(itertools.permutations(range(3)))
PRODUCTS = torch.tensor([[ORDERS.index(tuple(a[i] for i in b)) for b in ORDERS] for a in ORDERS])


def permutations(count: int, steps: int) -> tuple[Tensor, Tensor]:
    """The answer is the product of all the permutations of three things so far."""
    symbols = torch.randint(SYMBOLS, (count, steps))
    running = itertools.accumulate(symbols.T, lambda so_far, next: PRODUCTS[so_far, next])
    return symbols, torch.stack(list(running), 1)


def recall(count: int, steps: int) -> tuple[Tensor, Tensor]:
    """One symbol in five is marked, and the answer is the last marked one."""
    symbols = torch.randint(SYMBOLS, (count, steps))
    marked = torch.rand(count, steps) < 0.2
    marked[:, 0] = True
    latest = (marked * torch.arange(steps)).cummax(1).values
    return symbols + SYMBOLS * marked, symbols.gather(1, latest)


class Model(torch.nn.Module):
    def __init__(self, gru: bool) -> None:
        super().__init__()
        self.embed = torch.nn.Embedding(2 * SYMBOLS, WIDTH)
        self.memory = torch.nn.GRU(WIDTH, 48, batch_first=True) if gru else DensityLayer(WIDTH, 16)
        self.answer = torch.nn.Linear(48 if gru else 16 * 3 * 3 * 2, SYMBOLS)

    def forward(self, symbols: Tensor) -> Tensor:
        states = self.memory(self.embed(symbols))
        return self.answer(states[0] if isinstance(states, tuple) else states.flatten(2)).mT


def accuracy_after_training(model: Model, task: Task) -> Tensor:
    """At each step of sequences ten times as long as those that it learned from."""
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(900):
        symbols, answers = task(32, TRAINED_STEPS)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(symbols), answers).backward()
        optimizer.step()
    with torch.no_grad():
        symbols, answers = task(500, TESTED_STEPS)
        return (model(symbols).argmax(1) == answers).float().mean(0)


def main(path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3), layout="constrained")
    for axes, task in zip(figure.subplots(1, 2, sharey=True), (permutations, recall), strict=True):
        for name, line in (("DensityLayer", "-"), ("GRU", "--")):
            torch.manual_seed(0)
            accuracy = accuracy_after_training(Model(gru=name == "GRU"), task)
            print(f"{task.__name__}, {name}: {accuracy[-1]:.1%} at step {TESTED_STEPS}")
            axes.plot(range(1, TESTED_STEPS + 1), accuracy, line, label=name)
        axes.axvspan(0, TRAINED_STEPS, color="0.9", label="Trained on")
        axes.set(title=task.__name__.capitalize(), xlabel="Step", ylabel="Accuracy", ylim=(0, 1.03))
        axes.label_outer()
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)
    print(f"The plot is {path}.")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "accuracy.png")
