//! The trusted PD that records interrupts and checks every injection.
