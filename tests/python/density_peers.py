"""The recurrence and the controller in plain PyTorch, for any complex type."""

import torch


def scan(a, c, state):
    states = []
    for step, added in zip(a.unbind(1), c.unbind(1), strict=True):
        state = step @ state @ step.mH + added
        states.append(state)
    return torch.stack(states, 1)


def controller(z, n):
    h = z[..., : n * n] / torch.sqrt(1 + z[..., : n * n] ** 2 / 4)
    diagonal = torch.cat([h[..., 1:n], -h[..., 1:n].sum(-1, keepdim=True)], -1)
    entries = torch.complex(h[..., n::2], h[..., n + 1 :: 2])
    upper = entries.new_zeros(*z.shape[:-1], n, n)
    upper[..., *torch.triu_indices(n, n, 1)] = entries
    identity, generator = torch.eye(n, dtype=z.dtype), upper + upper.mH + diagonal.diag_embed()
    unitary = torch.linalg.solve(identity + 1j * generator, identity - 1j * generator)
    v = torch.complex(z[..., n * n :: 2], z[..., n * n + 1 :: 2])[..., None]
    prepared = (v @ v.mH + 0.01 * identity) / (v.mH @ v + 0.01 * n)
    gate = z[..., :1, None]
    return gate.sigmoid().sqrt() * unitary, (-gate).sigmoid() * prepared


def layer(features, weight, bias, state):
    n = state.shape[-1]
    z = torch.nn.functional.linear(features, weight, bias).unflatten(-1, (-1, n * (n + 2)))
    return scan(*controller(z, n), state)
