//! A virtio disk: virtio 1.2, section 5.2.

mod in_ram;
mod linked;
mod request;

pub use in_ram::Disk;
pub use linked::LinkedDisk;
