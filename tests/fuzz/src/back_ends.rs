//! What reads a guest's requests to a shared device. The input stands in for two members' gates.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use septum_back_ends::disk::Disk;
use septum_back_ends::switch::Switch;
use septum_back_ends::vsock::Bus;
use septum_back_ends::{Port, Service};
use septum_protocols::served::Member;
use septum_protocols::virtio::{MAX_QUEUES, Memory, Part, Posts, Replies, Slots};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::Input;

const SLOT_SIZE: u32 = 2048;
const SLOTS: usize = 4;
const MEDIUM: usize = 8 << 20;

#[derive(Clone, Copy)]
struct Bytes(&'static [Cell<u8>]);

impl Bytes {
    fn new(size: usize) -> Self {
        Self(Cell::from_mut(vec![0; size].leak()).as_slice_of_cells())
    }

    fn set(self, bytes: impl IntoIterator<Item = u8>) {
        self.0
            .iter()
            .zip(bytes)
            .for_each(|(cell, byte)| cell.set(byte));
    }
}

impl Memory for Bytes {
    fn part(self, offset: u64, size: u64) -> Option<Self> {
        Some(Self(self.0.get(offset as usize..)?.get(..size as usize)?))
    }

    fn load<T: FromBytes>(self, offset: u64) -> Option<T> {
        let cells = self.part(offset, size_of::<T>() as u64)?.0;
        T::read_from_bytes(&Vec::from_iter(cells.iter().map(Cell::get))).ok()
    }

    fn store<T: IntoBytes + Immutable>(self, offset: u64, value: T) -> Option<()> {
        self.part(offset, size_of::<T>() as u64)
            .map(|it| it.set(value.as_bytes().iter().copied()))
    }

    fn copy_into(self, other: Self) -> Option<()> {
        other
            .part(0, self.0.len() as u64)
            .map(|it| it.set(self.0.iter().map(Cell::get)))
    }
}

type Window = (&'static Posts, &'static Replies, Bytes);

thread_local! {
    static STORE: Bytes = Bytes::new(MEDIUM);
    static WINDOWS: [Window; 2] = [(); 2].map(|()| {
        let (posts, replies) = (Box::leak(Box::new(Posts::new_zeroed())), Box::leak(Box::new(Replies::new_zeroed())));
        (&*posts, &*replies, Bytes::new(MAX_QUEUES * SLOTS * SLOT_SIZE as usize))
    });
}

/// One member's gate. A slot is busy from its post until its reply.
struct Gate {
    window: Window,
    busy: [[bool; SLOTS]; MAX_QUEUES],
    heard: [u32; MAX_QUEUES],
}

impl Gate {
    fn reset(window: Window) -> Self {
        window
            .0
            .rings
            .iter()
            .for_each(|it| it.written.store(0, Relaxed));
        window.0.epoch.fetch_add(1, Relaxed);
        let (busy, heard) = Default::default();
        Self {
            window,
            busy,
            heard,
        }
    }

    fn hear(&mut self) {
        for (queue, ring) in self.window.1.rings.iter().enumerate() {
            for at in self.heard[queue]..ring.written.load(Relaxed) {
                let (reply, busy) = (ring.get(at), &mut self.busy[queue]);
                assert!(
                    std::mem::take(&mut busy[usize::from(reply.slot)]) && reply.length <= SLOT_SIZE
                );
                self.heard[queue] = at + 1;
            }
        }
    }

    fn post(&mut self, port: &Port<Bytes>, queue: usize, input: &mut Input) {
        if let Some(slot) = self.busy[queue].iter().position(|&it| !it) {
            let [length, readable, writable] = input.take::<[u16; 3]>().map(u32::from);
            let (slot, length) = (slot as u16, length % (SLOT_SIZE + 1));
            port.slot(queue, slot)
                .set(input.bytes(length.min(48) as usize).iter().copied());
            // Only a full slot has more after it.
            let readable = if length == SLOT_SIZE { readable } else { 0 };
            self.window.0.rings[queue].push(Part {
                slot,
                is_end: 1,
                length,
                readable,
                writable,
            });
            self.busy[queue][usize::from(slot)] = true;
        }
    }
}

fn serve(mut service: impl Service<Bytes>, bytes: &[u8]) {
    let (mut input, windows) = (Input(bytes), WINDOWS.with(|it| *it));
    let queues = std::array::from_fn(|queue| Slots {
        offset: (queue * SLOTS) as u32 * SLOT_SIZE,
        size: SLOT_SIZE,
        count: SLOTS as u32,
        is_lazy: 0,
    });
    let mut ports = [0, 1].map(|number| {
        let ((posts, replies, slots), address) = (windows[number], 3 + number as u64);
        let member = Member {
            queues,
            address,
            is_privileged: number as u64,
            ..Member::default()
        };
        slots.set(std::iter::repeat(0));
        Port::new(member, posts, replies, slots)
    });
    let mut gates = windows.map(Gate::reset);
    (0..2).for_each(|member| _ = ports[member].catch_up());
    while !input.0.is_empty() {
        let step = usize::from(input.take::<u8>());
        let member = step & 1;
        match step >> 1 & 7 {
            6 => service.tick(&mut ports),
            7 => gates[member] = Gate::reset(windows[member]),
            queue => gates[member].post(&ports[member], queue % MAX_QUEUES, &mut input),
        }
        if ports[member].catch_up() {
            service.forget(member);
        }
        service.serve(&mut ports, member);
        gates.iter_mut().for_each(Gate::hear);
    }
}

pub fn disk(bytes: &[u8]) {
    serve(
        Disk::new(STORE.with(|it| *it), MEDIUM as u64, &[0; 32]),
        bytes,
    );
}

pub fn switch(bytes: &[u8]) {
    serve(Switch::new(STORE.with(|it| *it), None, || 0), bytes);
}

pub fn vsock(bytes: &[u8]) {
    serve(Bus::default(), bytes);
}
