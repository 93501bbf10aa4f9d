//! Devices that guests attach at run time.

use std::ops::Range;

use septum_microkit::{Irq, Perms};
use septum_protocols::boot;
use septum_protocols::config::MAX_FUNCTIONS;
use zerocopy::IntoBytes;

use crate::memory::{Full, Memory};
use crate::tables::{Attributes, MemoryType, Tables};

/// One virtual machine's right to attach one device. Microkit's format cannot say this.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// Candidates with the same name here take turns.
    pub device: String,
    /// The virtual machine's parent.
    pub pd: String,
    /// The free channel of that PD whose call slot gets the capability.
    pub id: u64,
    /// The device's pages, which the guest sees at their physical addresses.
    pub frames: Vec<Range<u64>>,
    /// Its lines, on free channels of the PD: at most [`MAX_FUNCTIONS`].
    pub irqs: Vec<Irq>,
}

/// Where a guest's descriptors for a device are listed.
#[derive(Clone, Copy)]
pub(crate) struct Descriptors {
    list: u64,
    count: u64,
}

impl Candidate {
    /// Maps the device in the guest's `tables`, all but the valid bits.
    pub(crate) fn prepare(&self, tables: Tables, memory: &mut Memory) -> Result<Descriptors, Full> {
        let attributes = Attributes::stage2(Perms::RW, MemoryType::Device);
        let mut list = Vec::new();
        for frames in &self.frames {
            list.extend(tables.map_invalid(frames.start, frames.clone(), attributes, memory)?);
        }
        let bytes = list.as_bytes();
        Ok(Descriptors {
            list: memory.in_image(bytes.len() as u64, 8, bytes)?,
            count: list.len() as u64,
        })
    }

    /// Its entry in the kernel's table, which lists `all` candidates in their order.
    pub(crate) fn entry(&self, all: &[Self], vttbr: u64, at: Descriptors) -> boot::Candidate {
        assert!(self.irqs.len() <= MAX_FUNCTIONS && all.len() <= boot::MAX_CANDIDATES);
        let others = all.iter().take_while(|other| other.device != self.device);
        boot::Candidate {
            device: others.count() as u64,
            vttbr,
            descriptors: at.list,
            descriptor_count: at.count,
            lines: std::array::from_fn(|function| {
                let irq = self.irqs.get(function);
                boot::CandidateLine {
                    intid: irq.map_or(0, |irq| irq.irq as u16),
                    channel: irq.map_or(0, |irq| irq.id as u16),
                }
            }),
        }
    }
}
