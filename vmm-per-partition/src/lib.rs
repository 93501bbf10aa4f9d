//! The untrusted PD that chooses injections and emulates devices.
