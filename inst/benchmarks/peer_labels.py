"""peer_labels.py PEERS_FOLDER PEER SAMPLE_FOLDER...: prints a peer's ARI and NMI on each sample, as JSON."""
import contextlib
import json
import sys

from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

sys.path.insert(0, sys.argv[1])
import run_peer

scores = []
for folder in sys.argv[3:]:
    data = run_peer.read_sample(folder)
    truth = data.obs["label"]
    scored = (truth.notna() & (truth != "undetermined")).to_numpy()
    with contextlib.redirect_stdout(sys.stderr):
        *_, labels = run_peer.PEERS[sys.argv[2]](data, truth[scored].nunique(), None)
    pair = truth[scored], labels[scored]
    scores.append({"ARI": adjusted_rand_score(*pair), "NMI": normalized_mutual_info_score(*pair)})
print(json.dumps(scores))
