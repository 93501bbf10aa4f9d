//! Physical memory as it is when the kernel starts, and the parts that must stay the kernel's.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use septum_microkit::Contents;
use zerocopy::FromBytes;

use crate::facts::Space;
use crate::ranges::Ranges;

pub struct Memory<'a> {
    pub start: u64,
    image: &'a Contents,
    kept: Vec<Range<u64>>,
}

impl<'a> Memory<'a> {
    pub fn new(start: u64, image: &'a Contents) -> Self {
        Self {
            start,
            image,
            kept: Vec::new(),
        }
    }

    pub fn bytes(&self, address: u64, size: u64) -> Result<Vec<u8>> {
        let offset = address.checked_sub(self.start);
        let fits = |offset: &u64| offset.saturating_add(size) <= self.image.len() as u64;
        let offset =
            (offset.filter(fits)).with_context(|| format!("{address:#x} is outside the image"))?;
        Ok(self
            .image
            .slice(offset as usize..(offset + size) as usize)
            .to_vec())
    }

    pub fn read<T: FromBytes>(&self, address: u64) -> Result<T> {
        Ok(decode(&self.bytes(address, size_of::<T>() as u64)?).remove(0))
    }

    pub fn bytes_in(&self, space: &Space, address: u64, size: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for part in space.at(address..address.saturating_add(size)) {
            bytes.extend(self.bytes(part.frames.start, part.frames.end - part.frames.start)?);
        }
        ensure!(
            bytes.len() as u64 == size,
            "nothing is mapped near {address:#x}"
        );
        Ok(bytes)
    }

    pub fn read_in<T: FromBytes>(&self, space: &Space, address: u64) -> Result<T> {
        Ok(decode(&self.bytes_in(space, address, size_of::<T>() as u64)?).remove(0))
    }

    /// Notes that the kernel or the hardware believes what is there.
    pub fn keep(&mut self, start: u64, size: u64) {
        self.kept.push(start..start.saturating_add(size));
    }

    /// The same, and reads it.
    pub fn keep_value<T: FromBytes>(&mut self, address: u64) -> Result<T> {
        self.keep(address, size_of::<T>() as u64);
        self.read(address)
    }

    pub fn kept(self) -> Ranges {
        self.kept.into_iter().collect()
    }
}

/// As many values as some bytes hold.
pub fn decode<T: FromBytes>(bytes: &[u8]) -> Vec<T> {
    let values = bytes.chunks_exact(size_of::<T>());
    values
        .filter_map(|it| T::read_from_bytes(it).ok())
        .collect()
}
