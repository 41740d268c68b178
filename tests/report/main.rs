//! `aiobench report`, driven as a user would.

mod analysis;
mod best;
mod flaws;
mod formats;
mod input;
mod output;
mod scene;
mod screen;
mod spreadsheets;
