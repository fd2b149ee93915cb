"""Write scanpy's PAGA of simulated points, for the R tests. `make fixtures` runs it."""
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scanpy as sc

FOLDER = Path(__file__).resolve().parents[1] / "tests/testthat/fixtures"

# Groups of unequal size along a fork, so that the tree branches and no connectivity reaches the cap.
centres = np.array([[0, 0, 0], [3.2, 0, 0], [6.4, 0, 0], [8.8, 2.5, 0], [8.8, -2.5, 0], [3.2, 0, 3.4]])
groups = np.repeat(np.arange(6), [60, 35, 50, 30, 45, 25])
points = (centres[groups] + np.random.default_rng(1).normal(size=(len(groups), 3))).round(4)

data = anndata.AnnData(points, obs=pd.DataFrame({"group": pd.Categorical(groups + 1)}).rename(index=str))
sc.pp.neighbors(data, n_neighbors=15, use_rep="X")
sc.tl.paga(data, groups="group")
connectivity, tree = (data.uns["paga"][key].toarray() for key in ("connectivities", "connectivities_tree"))
first, second = np.nonzero(np.triu(connectivity))

FOLDER.mkdir(exist_ok=True)
pd.DataFrame(points, columns=list("xyz")).assign(group=groups + 1).to_csv(FOLDER / "paga-points.csv", index=False)
pd.DataFrame({
    "from": first + 1, "to": second + 1, "connectivity": connectivity[first, second],
    "in.tree": np.where((tree + tree.T)[first, second] > 0, "TRUE", "FALSE"),
}).to_csv(FOLDER / "paga-scanpy.csv", index=False)
