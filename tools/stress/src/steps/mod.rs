//! The kinds of steps that programs are made of.

mod control;
mod custom;
mod elementwise;
mod folds;
mod idioms;
mod indexing;
mod layout;
mod routines;
mod schedules;
mod transforms;

use tanjit_array::Array;
use tanjit_core::{Result, error};

pub use self::routines::prepare;
use crate::scope::Scope;

/// The arrays that a step adds to its scope.
type Made = Result<Vec<Array>>;

pub struct Kind {
    pub name: &'static str,
    /// How common it is.
    pub weight: usize,
    /// How many blocks of steps it holds.
    pub blocks: usize,
    /// Applies the step to its main operand.
    pub apply: fn(&mut Scope<'_>, Array) -> Made,
}

macro_rules! kinds {
    ($($module:ident::$name:ident $weight:literal $([$blocks:literal])?,)*) => {
        &[$(Kind {
            name: stringify!($name),
            weight: $weight,
            blocks: 0 $(+ $blocks)?,
            apply: $module::$name,
        }),*]
    };
}

/// The simpler ones come first.
pub static KINDS: &[Kind] = kinds![
    elementwise::unary 6,
    elementwise::binary 10,
    elementwise::ternary 3,
    elementwise::compare 2,
    elementwise::convert 3,
    elementwise::bitcast 1,
    elementwise::source 2,
    layout::broadcast 3,
    layout::reshape 4,
    layout::transpose 4,
    layout::reverse 2,
    layout::slice 4,
    layout::pad 3,
    layout::concatenate 3,
    layout::stencil 2,
    indexing::dynamic_slice 3,
    indexing::update 5,
    indexing::gather 5,
    indexing::scatter 4,
    folds::reduce 6,
    folds::reduce_with 2,
    folds::cumulative 2,
    folds::dot 5,
    folds::window 2,
    folds::convolution 2,
    routines::sort 1,
    routines::random 1,
    routines::dense 2,
    routines::listed 4,
    control::scan 5 [1],
    control::repeat 3 [1],
    control::switch 4 [3],
    transforms::batch 5 [1],
    transforms::derivative 5 [1],
    transforms::enclose 2 [1],
    custom::custom 2,
    idioms::simulation 8 [1],
    idioms::layer 3,
    idioms::band 2,
    schedules::stencil 3,
    schedules::ranged 3,
    schedules::attention 2,
    schedules::ensemble 2,
    idioms::guarded 3,
    idioms::accumulation 3,
    idioms::masked_updates 2,
    idioms::repeated 2,
    idioms::histogram 1,
    idioms::columns 1,
];

pub fn named(name: &str) -> Result<&'static Kind> {
    let all = || Vec::from_iter(KINDS.iter().map(|kind| kind.name)).join(", ");
    let found = KINDS.iter().find(|kind| kind.name == name);
    found.ok_or_else(|| error!(Value, "expected one of {}", all()))
}

/// `shape` with another extent along one axis.
fn with_extent(shape: &[usize], axis: usize, extent: usize) -> Vec<usize> {
    let mut shape = shape.to_vec();
    shape[axis] = extent;
    shape
}

/// The axes below `rank` that are not among `axes`.
fn other_axes(rank: usize, axes: &[usize]) -> Vec<usize> {
    (0..rank).filter(|axis| !axes.contains(axis)).collect()
}

/// The entries of `list` at `positions`.
fn entries(list: &[usize], positions: &[usize]) -> Vec<usize> {
    positions.iter().map(|&position| list[position]).collect()
}
