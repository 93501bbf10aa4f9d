//! Copies of the broker's record that each lack one check. See `build.rs`.

#![forbid(unsafe_code)]

include!(concat!(env!("OUT_DIR"), "/mutants.rs"));
