//! The gate on the host. A test plays the guest and the back end.

mod chains;
mod notifications;
mod registers;
mod rig;
