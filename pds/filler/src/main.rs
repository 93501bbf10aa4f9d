//! The filler: does the part of the kernel's work at boot that no critical partition needs.
//!
//! Health starts it once those run. Each PD that could reach the memory is in its queue by then,
//! as if it had faulted before its first instruction, and runs only when it has been answered.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_protocols::boot::Load;
use septum_runtime::{Child, Handler, Message, memory, protection_domain};

protection_domain!(init);

struct Filled;

fn init() -> Filled {
    // The linker has mapped all the pieces so that they form one load.
    let load: &Load = memory::config();
    if load.copy != 0 {
        memory::copy(load.source, load.destination, load.copy);
    }
    memory::zero(load.destination + load.copy, load.size - load.copy);
    Filled
}

impl Handler for Filled {
    fn fault(&mut self, _: Child, _: Message) -> Option<Message> {
        Some(Message::default())
    }
}
