"""Trains a DensityLayer to recall a symbol after 60 distractors, and plots the loss.

python recall.py loss.png
"""

import sys

import torch
from assay.density import DensityLayer
from matplotlib.figure import Figure

SYMBOLS, STEPS, SLOTS, LEVELS = 8, 64, 16, 3


def sequences(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Random symbols, of which one of the first four is marked. That one is the answer."""
    symbols = torch.randint(SYMBOLS, (count, STEPS))
    marked = torch.arange(count), torch.randint(4, (count,))
    answers = symbols[marked]
    symbols[marked] += SYMBOLS
    return symbols, answers


class Recall(torch.nn.Module):
    def __init__(self, window: int) -> None:
        super().__init__()
        self.window = window
        self.embed = torch.nn.Embedding(2 * SYMBOLS, 16)
        self.memory = DensityLayer(16, SLOTS, LEVELS)
        self.answer = torch.nn.Linear(SLOTS * LEVELS * LEVELS * 2, SYMBOLS)

    def forward(self, symbols: torch.Tensor) -> torch.Tensor:
        _, last = self.memory(self.embed(symbols[:, -self.window :]), return_carry=True)
        return self.answer(last.flatten(1))


def train(model: Recall) -> list[float]:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    losses = []
    for _ in range(400):
        symbols, answers = sequences(64)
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
    for name, window in (("The whole sequence", STEPS), ("The last 8 steps alone", 8)):
        model = Recall(window)
        axes.semilogy(train(model), label=name)
        symbols, answers = sequences(2000)
        print(f"{name}: accuracy {(model(symbols).argmax(1) == answers).float().mean():.1%}")
    axes.set(xlabel="Training step", ylabel="Cross-entropy")
    axes.legend()
    figure.savefig(path, dpi=150)
    print(f"The plot is {path}.")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "loss.png")
