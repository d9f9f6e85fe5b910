//! Import, export and test files.

mod derivatives;
mod errors;
mod export;
mod foreign;
mod loops;
mod meshes;
mod operations;

use std::sync::Arc;

use tanjit_core::{Backend, Interpreter, with_backend};

/// Runs `test` on the interpreter and on the default backend.
fn on_each_backend(test: impl Fn()) {
    with_backend(&(Arc::new(Interpreter) as Arc<dyn Backend>), &test);
    test();
}

/// Writes `<3xf32>` out as `tensor<3xf32>`, which keeps the programs of these tests short.
fn program(text: &str) -> String {
    text.replace(" <", " tensor<").replace("(<", "(tensor<")
}
