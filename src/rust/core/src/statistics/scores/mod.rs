//! Score tests of counts, with a cell's depth as the offset and a level for each sample.
//!
//! If nothing is going on, a gene takes the same share of the counts in all cells of a sample. The
//! score is the sum of each cell's excess over that, times its covariate. Its variance is taken
//! from the excesses themselves (the sandwich estimate), so no distribution is assumed.

mod groups;
mod trend;

pub use groups::{GroupScore, of_groups};
pub use trend::{TrendScore, of_trend};

/// Tiles that touch are not quite independent. A pattern that reaches over a sixteenth of a section
/// raises the variance of a score by about this factor.
const SHARED_BETWEEN_TILES: f64 = 1.5;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    pub excess: f64,
    /// With cells as the independent units. Zero where nothing could be compared.
    pub variance: f64,
    /// The excess in standard errors with tiles as the independent units, and the degrees of
    /// freedom of that.
    pub spatial_t: f64,
    pub spatial_freedom: f64,
}

/// Sums over some cells that do not depend on the gene.
#[derive(Clone, Copy, Default)]
struct Depths {
    sum: f64,
    squares: f64,
}

impl Depths {
    fn add(&mut self, depth: f64) {
        self.sum += depth;
        self.squares += depth * depth;
    }
}

/// Sums of one gene over some cells.
#[derive(Clone, Copy, Default)]
struct GeneSums {
    sum: f64,
    squares: f64,
    times_depth: f64,
}

impl GeneSums {
    fn add(&mut self, count: f64, depth: f64) {
        self.sum += count;
        self.squares += count * count;
        self.times_depth += count * depth;
    }

    /// The sum of the cells' squared excesses, if the gene's share of the counts is `rate`.
    fn squared_excess(&self, depths: Depths, rate: f64) -> f64 {
        let squares = self.squares - 2.0 * rate * self.times_depth + rate * rate * depths.squares;
        // What is left of a constant gene is rounding error.
        if squares > 1e-10 * self.squares { squares } else { 0.0 }
    }
}

/// What one tile adds to a score.
#[derive(Clone, Copy)]
struct Tile {
    excess: f64,
    /// The excess that it would have for each unit of a true effect.
    information: f64,
}

/// A score, as it is summed over samples.
#[derive(Clone, Default)]
struct Evidence {
    tiles: Vec<Tile>,
    sandwich: f64,
    /// The variance if every cell were as noisy as the average one.
    pooled: f64,
}

impl Evidence {
    fn excess(&self) -> f64 {
        self.tiles.iter().map(|tile| tile.excess).sum()
    }

    /// Leaves this empty for the next gene.
    fn take_score(&mut self) -> Score {
        let information: f64 = self.tiles.iter().map(|tile| tile.information).sum();
        // The sandwich is far too small for a small group that happens to have no count.
        let (excess, variance) = (self.excess(), self.sandwich.max(self.pooled));
        // A tile with much of the information pulls the fitted effect towards itself. That shrinks
        // its residual, and leaves fewer degrees of freedom (Bell and McCaffrey 2002).
        let (mut spatial_variance, mut concentration) = (0.0, 0.0);
        for tile in self.tiles.drain(..) {
            let leverage = tile.information / information;
            let residual = tile.excess - leverage * excess;
            spatial_variance += residual * residual / (1.0 - leverage).max(1e-9);
            concentration += leverage * leverage;
        }
        (self.sandwich, self.pooled) = (0.0, 0.0);
        if variance <= 0.0 || information <= 0.0 {
            return Score::default();
        }
        Score {
            excess,
            variance,
            spatial_t: excess
                / (SHARED_BETWEEN_TILES * spatial_variance).max(f64::MIN_POSITIVE).sqrt(),
            spatial_freedom: (1.0 / concentration - 1.0).max(0.0),
        }
    }
}
