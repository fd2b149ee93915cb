use super::*;
use crate::domains::renumber;
use crate::testing::{fixture, settings, uniform};
use ndarray::Array2;

fn domains(points: &Array2<f32>, method: &str, wanted: usize) -> Clustering {
    let progress = Progress::default();
    let neighbours = Neighbours::exact(points, 15);
    let settings = settings!("n_domains": wanted, "resolution": 1.0, "cluster_method": method, "n_starts": 20, "domain_neighbors": 15);
    from_embedding(points.view(), &neighbours, &settings, 1, &progress).unwrap()
}

#[test]
fn leiden_quality_is_within_one_percent_of_igraphs() {
    let (reference, progress) = (fixture("embedding"), Progress::default());
    for name in ["points", "cloud"] {
        let neighbours = Neighbours::exact(&reference.matrix(name), 20);
        let graph = WeightedGraph::new(neighbours.connectivities(20, &progress).unwrap());
        for (resolution, quality, labels) in
            reference.get::<Vec<(f64, f64, Vec<usize>)>>(&format!("{name}.leiden"))
        {
            assert!((graph.modularity(&labels, resolution) - quality).abs() < 1e-4);
            let reached = |seed| {
                let found = resolution::at(&graph, resolution, seed, &progress).unwrap();
                graph.modularity(&found.labels, resolution)
            };
            let mean = (1..=5).map(reached).sum::<f64>() / 5.0;
            assert!(mean > 0.99 * quality, "{name} at {resolution}: {mean} against {quality}");
        }
    }
}

#[test]
fn any_number_of_domains_is_reached_and_numbered_by_size() {
    let points = uniform((120, 4), 1);
    for method in ["leiden", "kmeans", "mixture"] {
        for wanted in [1, 2, 5, 13, 40, 120] {
            let found = domains(&points, method, wanted);
            let sizes: Vec<usize> = (0..wanted)
                .map(|domain| found.labels.iter().filter(|&&label| label == domain).count())
                .collect();
            assert!(
                sizes.iter().sum::<usize>() == 120 && sizes[wanted - 1] > 0,
                "{method} {wanted}"
            );
            assert!(sizes.is_sorted_by(|a, b| a >= b));
            assert!(found.confidence.iter().all(|share| (0.0..=1.0).contains(share)));
        }
    }
}

#[test]
fn separate_clusters_are_merged_with_their_nearest() {
    let offsets = Array2::from_shape_fn((160, 1), |(cell, _)| [0.0, 20.0, 200.0, 220.0][cell / 40]);
    let found = domains(&(uniform((160, 3), 2) + offsets), "leiden", 2);
    assert!((0..160).all(|cell| (found.labels[cell] == found.labels[0]) == (cell < 80)));
    assert!(found.confidence.iter().all(|&share| share == 1.0));
}

#[test]
fn kmeans_and_the_mixture_match_scikit_learn() {
    let reference = fixture("embedding");
    for method in ["kmeans", "mixture"] {
        let (mut found, mut expected) = (
            domains(&reference.matrix("blobs"), method, 3).labels,
            reference.get::<Vec<usize>>(method),
        );
        renumber(&mut found);
        renumber(&mut expected);
        let differing = found.iter().zip(&expected).filter(|(a, b)| a != b).count();
        assert!(differing <= 2, "{method}: {differing} cells differ");
    }
}
