"""Learns the rotation between a point cloud and a turned copy of it, starting at the identity.

The parameter is any 3 x 3 matrix, and the rotation is the one nearest to it. The identity has three
equal singular values, where the gradient through torch.linalg.svd is NaN and bsvd's is exact.
"""

import argparse
import math
from pathlib import Path

import torch
from point_files import add_table_options, read_points

import bsvd

STEPS = 300


def learn(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """The rotation R that brings x @ R.T nearest to y."""
    matrix = torch.eye(3, device=x.device, requires_grad=True)
    optimizer = torch.optim.Adam([matrix], lr=0.05, betas=(0.9, 0.99))
    for step in range(STEPS + 1):
        rotation: torch.Tensor = bsvd.nearest_rotation(matrix)
        loss = (x @ rotation.T - y).square().sum(-1).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step:3}  loss {loss.item():.2e}")
    return rotation.detach()


def main() -> None:
    """Runs the example."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a point cloud; by default, random")
    add_table_options(parser)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    if file := arguments.file:
        points = torch.from_numpy(read_points(file, arguments.columns, arguments.skip_rows))
    else:
        points = torch.randn(1000, 3)
    points = points[points.isfinite().all(-1)]
    points -= points.mean(0)
    if not points.any():
        parser.exit(1, f"{file}: all its points are the same\n")

    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = (points / points.square().sum(-1).mean().sqrt()).to(device, torch.float32)
    # 120 degrees about (1, 1, 1).
    truth = torch.tensor([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]], device=device)
    rotation = learn(x, x @ truth.T)

    print(f"Learned on {device}:")
    for row in rotation.tolist():
        print(*(f"{entry:9.5f}" for entry in row))
    error = 2 * math.asin(min(1, torch.dist(rotation, truth).item() / math.sqrt(8)))
    print(f"{math.degrees(error):.4f} degrees from the true rotation")


if __name__ == "__main__":
    main()
