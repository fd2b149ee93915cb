//! The scale of the map. Diffusion hardly reaches a small, unlike group of cells, which would then
//! take nearly all of the scale and leave the rest of the tissue at one value.

use crate::math::order::{quantile, sorted};

/// Runs of equally many cells, in the order of their times.
const RUNS: usize = 100;

/// Shortens the runs that span over `stretch` times the mean span. The order of the cells stays.
pub(super) fn limit_stretch(times: &mut [f64], stretch: f64) {
    let (ascending, runs) = (sorted(times.iter().copied()), (times.len() - 1).clamp(1, RUNS));
    let knot = |run: usize| quantile(&ascending, run as f64 / runs as f64);
    let knots: Vec<f64> = (0..=runs).map(knot).collect();
    let spans: Vec<f64> = knots.windows(2).map(|ends| ends[1] - ends[0]).collect();

    // Shortening lowers the mean too: `limit = stretch * (rest + limit * shortened) / runs`.
    let (mut limit, mut rest) = (f64::INFINITY, 0.0);
    for (shorter, span) in sorted(spans.iter().copied()).into_iter().enumerate() {
        let room = runs as f64 - stretch * (runs - shorter) as f64;
        if room > 0.0 && span * room > stretch * rest {
            // Where nearly all cells tie, the runs that are left share the map equally.
            limit = if rest > 0.0 { stretch * rest / room } else { span };
            break;
        }
        rest += span;
    }

    let mut starts = vec![0.0];
    spans.iter().for_each(|span| starts.push(starts[starts.len() - 1] + span.min(limit)));
    for time in times {
        let run = knots.partition_point(|knot| knot < time).clamp(1, runs) - 1;
        *time = starts[run] + (*time - knots[run]) * (limit / spans[run]).min(1.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

    fn limited(times: &[f64], stretch: f64) -> Vec<f64> {
        let mut times = times.to_vec();
        limit_stretch(&mut times, stretch);
        times
    }

    #[test]
    fn a_few_remote_cells_get_the_limit_and_the_others_keep_their_times() {
        let times: Vec<f64> =
            (0..=1000).map(|cell| if cell < 997 { cell as f64 } else { 1e6 }).collect();
        let found = limited(&times, 5.0);
        assert!(found[..=990].iter().zip(&times).all(|(found, time)| (found - time).abs() < 1e-9));
        assert!((found[990] / found[1000] - 0.95).abs() < 1e-9);
    }

    #[test]
    fn any_times_keep_their_order_and_meet_the_limit() {
        for (seed, power) in (1..30).zip([1, 3, 9, 27].into_iter().cycle()) {
            let times =
                sorted(uniform((501, 1), seed).iter().map(|&x| f64::from(x).abs().powi(-power)));
            for stretch in [1.0, 2.5, 5.0] {
                let found = limited(&times, stretch);
                assert!(found.is_sorted_by(|a, b| a <= b) && found[0] == 0.0);
                let longest =
                    (0..100).map(|run| found[5 * run + 5] - found[5 * run]).fold(0.0, f64::max);
                assert!((longest / found[500] - stretch / 100.0).abs() < 1e-6);
            }
        }
        assert_eq!(limited(&[0.0], 5.0), [0.0]);
        assert_eq!(limited(&[0.0, 0.0, 0.0], 5.0), [0.0; 3]);
        assert_eq!(limited(&[0.0, 1.0, 1.0, 1.0, 9.0], 1.0), [0.0, 1.0, 1.0, 1.0, 2.0]);
    }
}
