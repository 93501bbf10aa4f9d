//! A model of RAM and the MMU, written from the architecture and not from the linker.

use std::ops::Range;

use septum_link::Image;
use septum_protocols::boot::{self, BootInfo, Header, Load, ThreadSpec};
use zerocopy::FromBytes;

/// What RAM holds where nothing has written.
pub const GARBAGE: u8 = 0xa5;
const ADDRESS: u64 = 0xffff_ffff_f000;

/// Contiguous addresses that translate alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub address: u64,
    pub frames: Range<u64>,
    /// The descriptor without its address and its low two bits.
    pub attributes: u64,
}

/// A machine that has loaded an image and carried out its loads.
pub struct Board<'a> {
    image: &'a Image,
    pub header: Header,
    pub loads: Vec<Load>,
    pub kernel: Vec<Mapping>,
}

impl<'a> Board<'a> {
    pub fn boot(image: &'a Image) -> Self {
        let header = Header::read_from_prefix(&image.bytes[boot::HEADER_OFFSET..])
            .unwrap()
            .0;
        let mut board = Self {
            image,
            header,
            loads: Vec::new(),
            kernel: Vec::new(),
        };
        board.kernel = board.walk(header.cores[0].page_table, 512).0;
        let list = boot::BOOT_INFO + size_of::<BootInfo>() as u64;
        let load = |n: u32| {
            board.read(
                &board.kernel,
                list + u64::from(n) * size_of::<Load>() as u64,
            )
        };
        board.loads = (0..board.info().loads).map(load).collect();
        board
    }

    pub fn extent(&self) -> Range<u64> {
        self.image.load_addr..self.image.load_addr + self.image.bytes.len() as u64
    }

    pub fn byte(&self, address: u64) -> u8 {
        match self
            .loads
            .iter()
            .find(|load| (load.destination..load.destination + load.size).contains(&address))
        {
            Some(load) if address - load.destination < load.copy => {
                self.byte(load.source + address - load.destination)
            }
            Some(_) => 0,
            None if self.extent().contains(&address) => {
                self.image.bytes[(address - self.image.load_addr) as usize]
            }
            None => GARBAGE,
        }
    }

    /// Reads through an address space.
    pub fn read<T: FromBytes>(&self, space: &[Mapping], address: u64) -> T {
        let bytes: Vec<u8> = (0..size_of::<T>() as u64)
            .map(|n| self.byte(translate(space, address + n).unwrap().0))
            .collect();
        T::read_from_bytes(&bytes).unwrap()
    }

    pub fn info(&self) -> BootInfo {
        self.read(&self.kernel, boot::BOOT_INFO)
    }

    pub fn threads(&self) -> Vec<ThreadSpec> {
        (0..self.info().threads as usize)
            .map(|n| self.read(&self.kernel, boot::thread(n) + boot::THREAD_SPEC))
            .collect()
    }

    /// A thread's stage-2 mappings, and the pages that its tables take.
    pub fn space(&self, thread: &ThreadSpec) -> (Vec<Mapping>, Vec<u64>) {
        self.walk(thread.vttbr & ADDRESS, 1024)
    }

    /// Everything under a level-1 root, with neighbours joined, and the pages that the tables take.
    pub fn walk(&self, root: u64, entries: u64) -> (Vec<Mapping>, Vec<u64>) {
        assert_eq!(root % (entries * 8), 0);
        let mut found = (Vec::new(), Vec::new());
        self.visit(root, entries, 0, 30, &mut found);
        found
    }

    fn visit(
        &self,
        table: u64,
        entries: u64,
        base: u64,
        shift: u32,
        found: &mut (Vec<Mapping>, Vec<u64>),
    ) {
        found.1.extend((table..table + entries * 8).step_by(4096));
        let bytes =
            &self.image.bytes[(table - self.image.load_addr) as usize..][..entries as usize * 8];
        for (index, word) in (0..).zip(bytes.chunks(8)) {
            let (word, address) = (
                u64::from_le_bytes(word.try_into().unwrap()),
                base + (index << shift),
            );
            match (word & 3, shift) {
                (0, _) => assert_eq!(word, 0),
                (3, 21 | 30) => self.visit(word & ADDRESS, 512, address, shift - 9, found),
                (3, 12) | (1, 21 | 30) => {
                    let start = word & ADDRESS;
                    assert_eq!(start % (1 << shift), 0);
                    join(
                        &mut found.0,
                        Mapping {
                            address,
                            frames: start..start + (1 << shift),
                            attributes: word & !ADDRESS & !3,
                        },
                    );
                }
                _ => panic!("reserved descriptor {word:#x}"),
            }
        }
    }
}

/// Adds `next` to the end of `all`, as part of the last mapping if it carries that on.
pub fn join(all: &mut Vec<Mapping>, next: Mapping) {
    match all.last_mut() {
        Some(last)
            if (last.frames.end, last.attributes) == (next.frames.start, next.attributes)
                && last.address + (last.frames.end - last.frames.start) == next.address =>
        {
            last.frames.end = next.frames.end;
        }
        _ => all.push(next),
    }
}

/// The physical address and the attributes of `address`.
pub fn translate(space: &[Mapping], address: u64) -> Option<(u64, u64)> {
    space.iter().find_map(|mapping| {
        let physical = mapping.frames.start + address.checked_sub(mapping.address)?;
        mapping
            .frames
            .contains(&physical)
            .then_some((physical, mapping.attributes))
    })
}
