//! What labelled cells form in the tissue: patches, distances to them, and contacts between groups.
//!
//! A cell without a label keeps its place, so that nothing is joined across it.

mod contacts;
mod distance;
mod outline;
mod patches;

pub use contacts::{ContactCount, contact_counts};
pub use distance::signed_distances;
pub use outline::Ring;
pub use patches::{Patch, patches};
