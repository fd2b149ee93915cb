"""scanpy_steps.py STEP FOLDER: runs scanpy on the files that biology.R left in FOLDER, and prints JSON."""
import json
import sys
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scanpy as sc
import scipy.io

step, folder = sys.argv[1], Path(sys.argv[2])
cells = pd.DataFrame({"group": pd.Categorical(np.loadtxt(folder / "groups.txt", dtype=int).astype(str))}).rename(index=str)

if step == "markers":
    data = anndata.AnnData(scipy.io.mmread(folder / "values.mtx").T.tocsr().astype(np.float32), obs=cells)
    sc.pp.normalize_total(data, target_sum=1e4)
    sc.pp.log1p(data)
    times = []
    # The first run compiles scanpy's kernels.
    for _ in range(3):
        start = time.perf_counter()
        sc.tl.rank_genes_groups(data, "group", method="wilcoxon")
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times)}))
else:
    data = anndata.AnnData(scipy.io.mmread(folder / "values.mtx").toarray(), obs=cells)
    sc.pp.neighbors(data, n_neighbors=50, use_rep="X", transformer="sklearn")
    sc.tl.paga(data, groups="group")
    order = np.argsort(cells["group"].cat.categories.astype(int))
    print(json.dumps({"connectivity": data.uns["paga"]["connectivities"].toarray()[np.ix_(order, order)].tolist()}))
