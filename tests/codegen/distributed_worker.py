"""One of two processes that train a generated cell together, beside plain PyTorch on the whole batch.

Run by `test_torch.py` as: distributed_worker.py RANK FOLDER
"""

import sys
from pathlib import Path

import rnn_cell
import torch


class Cell(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.weights = torch.nn.ParameterList(torch.zeros(shape) for shape in ((4, 3), (3, 3), (1, 3)))

    def forward(self, X, H):
        return self.function(X, H, *self.weights)


def train(model, X, H):
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.5), []
    for _ in range(20):
        optimizer.zero_grad()
        loss = ((model(X, H) - torch.tanh(X[:, :3] - H)) ** 2).mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return [weight.detach() for weight in model.parameters()], losses


def main(rank, folder):
    torch.distributed.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=2)
    torch.manual_seed(0)
    X, H = torch.randn(16, 4), torch.randn(16, 3)
    shared, losses = train(torch.nn.parallel.DistributedDataParallel(Cell(rnn_cell.apply)), X[rank::2], H[rank::2])
    alone, _ = train(Cell(lambda X, H, W_x, W_h, b: torch.tanh(X @ W_x + H @ W_h + b)), X, H)
    torch.save({"shared": shared, "alone": alone, "losses": losses}, folder / f"rank{rank}.pt")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
