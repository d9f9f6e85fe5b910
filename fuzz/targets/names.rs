//! The names of dtypes, formats, modes and instruction sets: what is read prints as itself.
#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use libfuzzer_sys::fuzz_target;
use tanjit::backend::Isa;
use tanjit::{DType, FloatFormat, Mode};

fuzz_target!(|name: &str| {
    check::<DType>(name);
    check::<FloatFormat>(name);
    check::<Mode>(name);
    check::<Isa>(name);
});

fn check<T: FromStr<Err: Display> + Display + Debug + PartialEq>(name: &str) {
    match name.parse::<T>() {
        Ok(value) => assert_eq!(value.to_string().parse().ok(), Some(value)),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}
