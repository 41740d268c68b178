//! Sorts rows and picks the best.
