//! Interrupt controller registers.
