//! Tensors in GPU memory. Most tests run twice: on a simulated driver, and on a real GPU if there
//! is one. Only the second kind says anything about NVIDIA's libraries.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;

mod node;

/// Makes `NAME::simulated` and `NAME::real` of each function that takes a node.
macro_rules! on_both {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use crate::node::{Node, has_gpu};

            #[test]
            fn simulated() {
                super::$name(Node::simulated(""));
            }

            #[test]
            fn real() {
                need!(has_gpu(), "an NVIDIA GPU, and cuFile");
                super::$name(Node::real());
            }
        }
    )+};
}

mod commands;
mod data;
mod faults;
mod load;
