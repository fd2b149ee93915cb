"""squidpy_contacts.py CELLS RADIUS: times squidpy's neighbourhood enrichment, and prints it with the z-scores as JSON."""
import contextlib
import json
import sys
import time

import anndata
import pandas as pd
import squidpy as sq


def enrichment(cells):
    data = anndata.AnnData(obs=cells[["group"]].astype("category"), obsm={"spatial": cells[["x", "y"]].to_numpy()})
    sq.gr.spatial_neighbors(data, coord_type="generic", radius=float(sys.argv[2]))
    return sq.gr.nhood_enrichment(data, "group", seed=1, copy=True, show_progress_bar=False)[0]


cells = pd.read_csv(sys.argv[1]).rename(index=str)
with contextlib.redirect_stdout(sys.stderr):
    # The first call compiles.
    enrichment(cells[:3000])
    start = time.perf_counter()
    z = enrichment(cells)
print(json.dumps({"seconds": time.perf_counter() - start, "z": z.ravel().tolist()}))
