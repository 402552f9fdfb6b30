//! Arrays that are split over the ranks.

mod files;
mod mistakes;
mod model;
