//! The kernel's core on fake hardware. A test plays each thread's part, and the passing of time.

mod budgets;
mod calls;
mod fake;
mod invocations;
mod random;
mod rig;
mod scheduling;
mod travel;
mod windows;
