"""Trains a DensityLayer to recall the last marked symbol among distractors, and plots the loss.

python recall.py loss.png
"""

import sys

import torch
from assay.density import DensityLayer
from matplotlib.figure import Figure

SYMBOLS, STEPS, SLOTS, LEVELS = 8, 64, 16, 3


def sequences(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Random symbols, with one in 20 marked. The answer at each step is the last marked one."""
    symbols = torch.randint(SYMBOLS, (count, STEPS))
    marked = torch.rand(count, STEPS) < 0.05
    marked[:, 0] = True
    latest = (marked * torch.arange(STEPS)).cummax(1).values
    return symbols + SYMBOLS * marked, symbols.gather(1, latest)


class Recall(torch.nn.Module):
    def __init__(self, window: int) -> None:
        super().__init__()
        self.window = window  # the state starts afresh this often
        self.embed = torch.nn.Embedding(2 * SYMBOLS, 16)
        self.memory = DensityLayer(16, SLOTS, LEVELS)
        self.answer = torch.nn.Linear(SLOTS * LEVELS * LEVELS * 2, SYMBOLS)

    def forward(self, symbols: torch.Tensor) -> torch.Tensor:
        states = self.memory(self.embed(symbols.view(-1, self.window)))
        return self.answer(states.view(*symbols.shape, -1)).mT


def train(model: Recall) -> list[float]:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    losses = []
    for _ in range(300):
        symbols, answers = sequences(32)
        loss = torch.nn.functional.cross_entropy(model(symbols), answers)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main(path: str) -> None:
    torch.manual_seed(0)
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    for name, window in (("With memory", STEPS), ("Each step alone", 1)):
        model = Recall(window)
        axes.semilogy(train(model), label=name)
        symbols, answers = sequences(500)
        print(f"{name}: accuracy {(model(symbols).argmax(1) == answers).float().mean():.1%}")
    axes.set(xlabel="Training step", ylabel="Cross-entropy")
    axes.legend()
    figure.savefig(path, dpi=150)
    print(f"The plot is {path}.")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "loss.png")
