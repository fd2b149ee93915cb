"""Write the reference values of the Rust tests, from simulated data.

Needs scanpy, scikit-misc, igraph, gudhi and PyTorch Geometric. `make fixtures` runs it.
"""
import json
import random
from pathlib import Path

import anndata
import gudhi
import igraph
import numpy as np
import scanpy as sc
import torch
from scipy.spatial.distance import cdist
from skmisc.loess import loess
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import kneighbors_graph
from torch_geometric.nn import DeepGraphInfomax, GCNConv

FOLDER = Path(__file__).resolve().parents[1] / "src/rust/core/fixtures"
NOISE_KEY = 12345


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (np.ndarray, np.generic, torch.Tensor)):
        return plain(value.tolist())
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return float(f"{value:.9g}") if isinstance(value, float) else value


def expression(rng):
    means = np.exp(rng.normal(-0.5, 1.8, 420)) * rng.lognormal(0, 0.4, (150, 1))
    sizes = rng.uniform(0.3, 5, 420)
    counts = rng.negative_binomial(sizes, sizes / (sizes + means))
    out = {"counts": counts}
    for flavour, min_cells in (("cell_ranger", 3), ("seurat_v3", 5)):
        data = anndata.AnnData(counts.astype(float))
        sc.pp.filter_genes(data, min_cells=min_cells)
        data.layers["counts"] = data.X.copy()
        sc.pp.normalize_total(data, target_sum=1e4)
        sc.pp.log1p(data)
        layer = "counts" if flavour == "seurat_v3" else None
        sc.pp.highly_variable_genes(data, flavor=flavour, n_top_genes=120, layer=layer, subset=True)
        if flavour == "seurat_v3":
            sc.pp.scale(data, zero_center=False, max_value=10)
        out[f"{flavour}.genes"] = data.var_names.astype(int).to_numpy()
        out[f"{flavour}.values"] = data.X[:8]
    x = rng.normal(size=300).round(6)
    y = (np.sin(2 * x) + x + rng.normal(0, 0.3, 300)).round(6)
    model = loess(x, y, span=0.3, degree=2)
    model.fit()
    return out | {"loess.points": np.c_[x, y], "loess.fitted": [np.array(model.outputs.fitted_values)]}


def graph(rng):
    points = np.r_[rng.uniform(0, 100, (250, 2)), rng.normal(130, 6, (100, 2))].round(4)
    out = {"points": points}
    for k in (3, 15):
        radius = kneighbors_graph(points, k, mode="distance").data.mean()
        tree = gudhi.AlphaComplex(points=points).create_simplex_tree(max_alpha_square=radius**2)
        out[f"alpha.{k}"] = sorted(sorted(edge) for edge, _ in tree.get_skeleton(1) if len(edge) == 2)
    return out


def embedding(rng):
    time = rng.uniform(0, 3, (500, 1))
    curve = np.c_[2 * time, np.sin(2 * time), 0.6 * np.cos(3 * time), np.zeros((500, 3))]
    out = {"points": (curve + rng.normal(0, 0.3, curve.shape)).round(4),
           "cloud": (rng.normal(size=(700, 4)) * [2, 1.3, 1, 0.7]).round(4)}
    for name in ("cloud", "points"):
        data = anndata.AnnData(out[name])
        sc.pp.neighbors(data, n_neighbors=20, use_rep="X")
        data.uns["iroot"] = out[f"{name}.root"] = cdist(data.X, data.X).sum(1).argmax()
        sc.tl.diffmap(data)
        sc.tl.dpt(data)
        out[f"{name}.pseudotime"] = data.obs["dpt_pseudotime"].to_numpy()
        weights = data.obsp["connectivities"].toarray()
        network = igraph.Graph.Weighted_Adjacency(weights, mode="undirected")
        out[f"{name}.leiden"] = []
        for resolution in (0.3, 1.0, 3.0):
            labels = network.community_leiden("modularity", "weight", resolution=resolution, n_iterations=-1).membership
            quality = network.modularity(labels, "weight", resolution=resolution)
            out[f"{name}.leiden"].append([resolution, quality, labels])
    # Stretched, so that k-means and the mixture disagree.
    blobs = (rng.normal(size=(300, 2)) * [1.6, 0.5] + np.repeat([[0, 0], [2, 3], [7, 0.5]], 100, axis=0)).round(4)
    mixture = GaussianMixture(3, covariance_type="tied", n_init=10, tol=1e-6, random_state=0)
    return out | {"degrees": [weights.sum(1)], "principal_components": PCA(3).fit_transform(out["points"]),
                  "blobs": blobs, "kmeans": KMeans(3, n_init=50, random_state=0).fit_predict(blobs),
                  "mixture": mixture.fit_predict(blobs)}


def hashed_noise(rows, width):
    """The package's noise for these rows of a paired matrix."""
    def mix(bits):
        bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
        bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
        return bits ^ (bits >> 16)

    keys = mix(mix(rows.astype(np.uint32)) ^ np.uint32(NOISE_KEY))[:, None]
    counters = np.arange(width + width % 2, dtype=np.uint32) * np.uint32(0x9E3779B9)
    uniform = ((mix(keys + counters) >> 9) + 0.5) / 2**23
    radius, angle = np.sqrt(-2 * np.log(uniform[:, ::2])), 2 * np.pi * uniform[:, 1::2]
    return torch.tensor(np.c_[radius * np.cos(angle), radius * np.sin(angle)][:, :width])


def randomise(*modules):
    """Move biases and slopes off their starting values, where mistakes could hide."""
    for parameter in torch.nn.ModuleList(modules).parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)


def export(loss, embedded, layouts):
    """`layouts` maps each of the package's matrices to its parameters, side by side."""
    loss.backward()
    out = {"loss": loss, "embedding": embedded}
    for name, parts in layouts.items():
        out[name] = torch.cat([shape(parameter.data) for parameter, shape in parts], dim=1)
        out[f"{name}.gradient"] = torch.cat([shape(parameter.grad) for parameter, shape in parts], dim=1)
    return out


def as_row(tensor):
    return tensor[None, :]


def as_column(tensor):
    return tensor[:, None]


def convolution(name, *layers):
    return {f"{name}.weight": [(layer.lin.weight, torch.t) for layer in layers],
            f"{name}.bias": [(layer.bias, as_row) for layer in layers]}


def infomax(width):
    return DeepGraphInfomax(width, torch.nn.Identity(), None, None)


def spaceflow(x, coordinates, edges, permutation):
    layers = [GCNConv(x.shape[1], 10), GCNConv(10, 10)]
    slopes, critic = [torch.nn.PReLU(10), torch.nn.PReLU(10)], infomax(10)
    randomise(*layers, *slopes)

    def encode(h):
        for layer, slope in zip(layers, slopes):
            h = slope(layer(h, edges))
        return h

    z = encode(x)
    ds, dz = (torch.cdist(p, p, compute_mode="donot_use_mm_for_euclid_dist") for p in (coordinates, z))
    penalty = (ds / ds.max() * (1 - dz / dz.max())).mean()
    layouts = {"critic": [(critic.weight, torch.clone)]}
    for depth, (layer, slope) in enumerate(zip(layers, slopes), 1):
        layouts |= convolution(f"layer{depth}", layer) | {f"layer{depth}.slope": [(slope.weight, as_row)]}
    return export(critic.loss(z, encode(x[permutation]), z.mean(0).sigmoid()) + 0.7 * penalty, z, layouts)


def stdgcc(x, edges, permutation, rows, hidden, variational):
    n, widths = len(x), [x.shape[1], *hidden]
    weights = torch.cat([torch.full((edges.shape[1],), 0.2), torch.full((n,), 0.8)])
    edges = torch.cat([edges, torch.arange(n).repeat(2, 1)], dim=1)
    encoders = [GCNConv(wide, narrow) for wide, narrow in zip(widths, hidden)]
    heads = [GCNConv(hidden[-1], 7) for _ in range(1 + variational)]
    decoders = [torch.nn.Linear(narrow, wide) for wide, narrow in zip(widths, [*hidden, 7])]
    slope, critic = torch.nn.PReLU(7), infomax(7)
    randomise(*encoders, *heads, slope)

    def encode(h, noise):
        for layer in encoders:
            h = layer(h, edges, weights)
        mean = heads[0](h, edges, weights)
        if not variational:
            return slope(mean), mean, 0
        log_variance = heads[1](h, edges, weights).clamp(max=20)
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum() / (2 * n)
        return slope(mean + noise * (log_variance / 2).exp()), mean, divergence

    z, mean, divergence = encode(x, hashed_noise(2 * rows, 7))
    shuffled = encode(x[permutation], hashed_noise(2 * rows + 1, 7))[0]
    contrast = critic.loss(z, shuffled, z.mean(0).sigmoid()) - (1 - torch.cosine_similarity(z, shuffled)).log().mean()
    error = ((torch.nn.Sequential(*reversed(decoders))(z) - x) ** 2).sum() / n
    layouts = convolution("head", *heads) | {
        "slope": [(slope.weight, as_row)], "critic": [(critic.weight, torch.clone)],
        "first_decoder": [(decoders[-1].weight, torch.clone), (decoders[-1].bias, as_column)]}
    for depth, (encoder, decoder) in enumerate(zip(encoders, decoders), 1):
        layouts |= convolution(f"encoder{depth}", encoder) | {
            f"decoder{depth}.weight": [(decoder.weight, torch.clone)],
            f"decoder{depth}.bias": [(decoder.bias, as_column)]}
    return export(2 * contrast + 0.05 * error + 0.3 * divergence, slope(mean), layouts)


def networks(rng):
    n = 60
    x = (rng.gamma(2, 0.7, (n, 25)) * (rng.random((n, 25)) < 0.35)).round(3)
    # Whole numbers from 0 to 2^16, which the package's rounding of positions leaves as they are.
    coordinates = np.r_[[[0, 0], [2**16, 2**16]], rng.integers(0, 2**16, (n - 2, 2))]
    z_curve = sum((coordinates >> bit & 1) @ [2, 1] << 2 * bit for bit in range(17))
    rows = z_curve.argsort().argsort()
    near = kneighbors_graph(coordinates, 4)
    edges, permutation = torch.tensor(np.array((near + near.T).nonzero())).long(), rng.permutation(n)
    values = torch.tensor(x)
    return {"x": x, "coordinates": coordinates, "permutation": permutation, "key": NOISE_KEY,
            "spaceflow": spaceflow(values, torch.tensor(coordinates).double(), edges, permutation),
            "stdgcc": stdgcc(values, edges, permutation, rows, [16, 12, 9], True),
            "stdgcc.plain": stdgcc(values, edges, permutation, rows, [9], False)}


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    for make in (expression, graph, embedding, networks):
        random.seed(1)
        torch.manual_seed(1)
        values = plain(make(np.random.default_rng(1)))
        (FOLDER / f"{make.__name__}.json").write_text(json.dumps(values, separators=(",", ":")) + "\n")
