//! `aiobench report`, driven as a user would.

mod best;
mod formats;
mod input;
mod output;
mod scene;
