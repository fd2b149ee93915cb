//! Tukey's trimean of a gene in every group, in one pass.

use super::average::Sorted;

/// Where a group's quartiles lie among its values, counted from the largest. Each lies between
/// two neighbouring values, as in R's `quantile()`.
pub(super) struct Quartiles {
    /// The two places of each quartile, from the upper quartile down.
    places: [usize; 6],
    fractions: [f64; 3],
}

impl Quartiles {
    pub fn new(size: usize) -> Self {
        let quarters = [1, 2, 3].map(|quartile| quartile * size.saturating_sub(1));
        let [a, b, c] = quarters.map(|quarters| [quarters / 4, quarters.div_ceil(4)]);
        Self {
            places: [a[0], a[1], b[0], b[1], c[0], c[1]],
            fractions: quarters.map(|quarters| (quarters % 4) as f64 / 4.0),
        }
    }

    /// How many more values to count, after `seen`, to reach the next place.
    fn wait(&self, seen: usize) -> usize {
        let ahead = self.places.iter().filter(|&&place| place >= seen).min();
        ahead.map_or(usize::MAX, |place| place + 1 - seen)
    }

    fn trimean(&self, values: [f64; 6]) -> f64 {
        // In this form, equal neighbours give exactly their value, and so ties stay ties.
        let [upper, median, lower] = [0, 1, 2].map(|index| {
            let (above, below) = (values[2 * index], values[2 * index + 1]);
            above + self.fractions[index] * (below - above)
        });
        (upper + 2.0 * median + lower) / 4.0
    }
}

pub(super) fn trimeans(gene: &Sorted, labels: &[u8], groups: &[Quartiles]) -> Vec<f64> {
    let mut found = vec![[0.0; 6]; groups.len()];
    // For each group, how many of its values the next place needs, and how many are still to come.
    let mut goals: Vec<usize> = groups.iter().map(|group| group.wait(0)).collect();
    if goals.iter().all(|&goal| goal > gene.cells.len()) {
        return vec![0.0; groups.len()];
    }
    let mut waits = [0; 256];
    waits[..goals.len()].copy_from_slice(&goals);
    for (index, &cell) in gene.cells.iter().enumerate() {
        let group = usize::from(labels[cell as usize]);
        waits[group] -= 1;
        if waits[group] == 0 {
            let slots = found[group].iter_mut().zip(groups[group].places);
            let reached = slots.filter(|&(_, place)| place + 1 == goals[group]);
            reached.for_each(|(slot, _)| *slot = gene.values[index]);
            waits[group] = groups[group].wait(goals[group]);
            goals[group] = goals[group].saturating_add(waits[group]);
        }
    }
    groups.iter().zip(found).map(|(group, values)| group.trimean(values)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

    #[test]
    fn one_pass_equals_sorting_each_group_at_every_small_size() {
        for cells in 2..60 {
            let draws = uniform((cells, 1), cells as _);
            let values: Vec<f64> = draws.iter().map(|&x| f64::from(x + 0.4).max(0.0)).collect();
            let labels: Vec<u8> = (0..cells).map(|cell| u8::from(cell % 3 == 0)).collect();
            let mut order: Vec<usize> = (0..cells).filter(|&cell| values[cell] > 0.0).collect();
            order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
            let gene = Sorted {
                cells: order.iter().map(|&cell| cell as u32).collect(),
                values: crate::math::order::pick(&values, &order),
            };
            let members = [0, 1].map(|group| {
                let inside = (0..cells).filter(|&cell| labels[cell] == group);
                let mut inside: Vec<f64> = inside.map(|cell| values[cell]).collect();
                inside.sort_by(f64::total_cmp);
                inside
            });
            let groups = members.each_ref().map(|inside| Quartiles::new(inside.len()));
            for (found, inside) in trimeans(&gene, &labels, &groups).into_iter().zip(members) {
                let quantile = |share: f64| {
                    let at = share * (inside.len() - 1) as f64;
                    (1.0 - at.fract()) * inside[at as usize]
                        + at.fract() * inside[at.ceil() as usize]
                };
                let expected = (quantile(0.25) + 2.0 * quantile(0.5) + quantile(0.75)) / 4.0;
                assert!((found - expected).abs() < 1e-12, "{cells} cells");
            }
        }
    }
}
