"""baseline.py NETWORK CELLS GENES EPOCHS DEVICE: milliseconds an epoch of a published network in PyTorch Geometric.

The input is dense and random, since its values do not change the time. The graph is a hexagonal grid. Of the two ways
to pass it, an edge list and a sparse matrix, the faster is reported.
"""
import sys
import time
import warnings

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import nn
from torch_geometric.nn import DeepGraphInfomax, GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

PAIRS = 65536  # as SpaceFlowR draws; the Python package draws a million


class Network(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.infomax = DeepGraphInfomax(width, nn.Identity(), None, None)

    def contrast(self, real, shuffled):
        return self.infomax.loss(real, shuffled, real.mean(0).sigmoid())


class SpaceFlow(Network):
    radius = 1.1

    def __init__(self, genes):
        super().__init__(50)
        self.layers = nn.ModuleList(GCNConv(inputs, 50, normalize=False) for inputs in (genes, 50))
        self.slopes = nn.ModuleList(nn.PReLU(50) for _ in range(2))

    def encode(self, x, graph):
        for layer, slope in zip(self.layers, self.slopes):
            x = slope(layer(x, *graph))
        return x

    def forward(self, x, shuffled, graph, positions):
        z = self.encode(x, graph)
        a, b = torch.randint(len(x), (2, PAIRS), device=x.device)
        ds, dz = (torch.pairwise_distance(p.index_select(0, a), p.index_select(0, b)) for p in (positions, z))
        return self.contrast(z, self.encode(shuffled, graph)) + 0.1 * (ds / ds.max() * (1 - dz / dz.max())).mean()


class StDGCC(Network):
    radius = 1.9

    def __init__(self, genes):
        super().__init__(128)
        sizes = [(genes, 1024), (1024, 512), (512, 256), (256, 128)]
        self.layers = nn.ModuleList(GCNConv(*size, normalize=False) for size in sizes + [(256, 128)])
        self.decoder = nn.Sequential(*[nn.Linear(*size[::-1]) for size in sizes[::-1]])
        self.slope = nn.PReLU(128)

    def encode(self, x, graph):
        *hidden, to_mean, to_log_variance = self.layers
        for layer in hidden:
            x = layer(x, *graph)
        mean, log_variance = to_mean(x, *graph), to_log_variance(x, *graph).clamp_max(20)
        return self.slope(mean + torch.randn_like(mean) * torch.exp(log_variance / 2)), mean, log_variance

    def forward(self, x, shuffled, graph, positions):
        z, mean, log_variance = self.encode(x, graph)
        other = self.encode(shuffled, graph)[0]
        apart = -torch.log1p(-torch.cosine_similarity(z, other)).mean()
        error = nn.functional.mse_loss(self.decoder(z), x, reduction="sum") / len(x)
        kl = (mean.square() + log_variance.exp() - log_variance - 1).sum(1).mean() / 2
        return 2 * (self.contrast(z, other) + apart) + 0.05 * error + 0.005 * kl


def main(name, cells, genes, epochs, device):
    row, column = np.divmod(np.arange(cells), int(np.ceil(cells**0.5)))
    positions = np.c_[column + row % 2 / 2, row * 0.75**0.5]
    network = {"spaceflow": SpaceFlow, "stdgcc": StDGCC}[name](genes).to(device)
    pairs = torch.tensor(cKDTree(positions).query_pairs(network.radius, output_type="ndarray").T, device=device)
    edges, weights = gcn_norm(torch.cat([pairs, pairs.flip(0)], dim=1), num_nodes=cells)
    graphs = [(to_torch_csr_tensor(edges, weights, cells),)]
    # An edge list makes a message for each edge, which for a large section outgrows a small host's memory.
    if device == "cuda" or cells < 10_000:
        graphs.append((edges, weights))
    x, positions = torch.rand(cells, genes, device=device), torch.tensor(positions, device=device).float()
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-5, fused=True)

    def seconds(graph, count):
        start = time.perf_counter()
        for _ in range(count):
            optimiser.zero_grad()
            loss = network(x, x[torch.randperm(cells, device=device)], graph, positions)
            loss.backward()
            optimiser.step()
            loss.item()
        return (time.perf_counter() - start) / count

    for graph in graphs:
        seconds(graph, min(3, epochs))
    print(1000 * min(seconds(graph, epochs) for graph in graphs))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1], *map(int, sys.argv[2:5]), sys.argv[5])
