//! Loops and branches on traced values.
//!
//! Each is a primitive that holds graphs. Its rules all work alike: they trace a new body that
//! applies the transform to the old one, and bind the primitive again. Whatever the new body uses
//! from outside is captured, so no rule has to thread constants through by hand.

mod checkpoint;
mod each_device;
mod functions;
mod induction;
mod nested;
mod predicated;
mod scan;
mod switch;
mod while_loop;

pub(crate) use self::checkpoint::batch_enclosed;
pub use self::checkpoint::bind_checkpoint;
pub(crate) use self::each_device::on_each_device;
pub use self::functions::{
    checkpoint, cond, fori_loop, scan, scan_reverse, scan_steps, switch, while_loop,
};
pub(crate) use self::scan::Scan;
pub use self::scan::bind_scan;
pub(crate) use self::switch::Switch;
pub use self::switch::bind_switch;
pub(crate) use self::while_loop::While;
pub use self::while_loop::bind_while;
