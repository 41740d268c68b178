//! The page, `compare`, the gates and the exports.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod browser;
mod columns;
mod compare;
mod datasheet;
mod documents;
mod exports;
mod gates;
mod logs;
mod nightly;
mod page;
mod page_controls;
mod read_back;
mod summary;
