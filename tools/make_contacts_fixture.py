"""Writes squidpy's neighbourhood enrichment of simulated cells, for tests/testthat/test-contacts.R."""
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import squidpy as sq

FOLDER = Path(__file__).parent.parent / "tests" / "testthat" / "fixtures"

rng = np.random.default_rng(1)
xy = rng.uniform(0, 15, (400, 2)).round(3)
noisy = xy[:, 0] + rng.normal(0, 4, 400)
cells = pd.DataFrame(
    {"x": xy[:, 0], "y": xy[:, 1], "sample": np.repeat(["s1", "s2"], [250, 150]), "group": np.digitize(noisy, [3, 6, 12])},
    index=[f"cell{number}" for number in range(400)],
).astype({"sample": "category", "group": "category"})
data = anndata.AnnData(obs=cells.copy(), obsm={"spatial": xy})
sq.gr.spatial_neighbors(data, coord_type="generic", radius=1.5, library_key="sample")
z, count = sq.gr.nhood_enrichment(data, "group", library_key="sample", n_perms=20000, seed=1, copy=True, show_progress_bar=False)
cells.to_csv(FOLDER / "squidpy-cells.csv", index=False)
pd.DataFrame({"count": count.ravel(), "z": z.ravel().round(4)}).to_csv(FOLDER / "squidpy-contacts.csv", index=False)
