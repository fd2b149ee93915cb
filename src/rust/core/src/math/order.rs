//! Permutations, groups and order statistics.

/// The position of each index in `order`.
pub(crate) fn inverse(order: &[usize]) -> Vec<usize> {
    let mut positions = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &index)| positions[index] = position);
    positions
}

pub(crate) fn pick<T: Copy>(values: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&index| values[index]).collect()
}

/// One more than the highest label.
pub(crate) fn label_count(labels: &[usize]) -> usize {
    labels.iter().max().map_or(0, |top| top + 1)
}

pub(crate) fn group_sizes(labels: &[usize]) -> Vec<usize> {
    let mut sizes = vec![0; label_count(labels)];
    labels.iter().for_each(|&label| sizes[label] += 1);
    sizes
}

/// The indices of each label that occurs, ascending.
pub(crate) fn groups(labels: &[usize]) -> Vec<Vec<usize>> {
    let mut groups = vec![Vec::new(); label_count(labels)];
    labels.iter().enumerate().for_each(|(index, &label)| groups[label].push(index));
    groups.retain(|group| !group.is_empty());
    groups
}

pub(crate) fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// As R's `quantile()`.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    low + (high - low) * position.fract()
}

/// The upper of the two middle values.
pub(crate) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// The index of the first largest value.
pub(crate) fn largest<T: PartialOrd + Copy>(values: &[T]) -> usize {
    (0..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}
