//! The kernel's core on fake hardware. A test plays each thread's part, and the passing of time.

mod budgets;
mod calls;
mod capabilities;
mod fake;
mod faults;
mod invocations;
mod random;
mod rig;
mod scheduling;
mod system_calls;
mod travel;
mod windows;
