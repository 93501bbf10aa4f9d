//! What each class of shared device looks like: virtio 1.2, chapter 5. A gate knows only this table.

use septum_board::extent::PAGE;
use septum_model::{Class, Client};
use septum_protocols::virtio::{Device, MAX_QUEUES, QUEUE_SIZE, Slots};

const ALL: u32 = QUEUE_SIZE as u32;
/// It holds 64 KiB with a header.
const LARGE: u32 = 0x1_1000;

/// The slots of each queue.
pub fn queues(class: &Class) -> [Slots; MAX_QUEUES] {
    // A size and a count, and whether the guest keeps that queue full of empty buffers.
    let shapes = match class {
        Class::Network => [(2048, ALL, true), (2048, ALL, false), (0, 0, false)],
        Class::Disk { .. } => [(LARGE, 8, false), (0, 0, false), (0, 0, false)],
        Class::Vsock => [(4096, ALL, true), (LARGE, 4, false), (64, 4, true)],
    };
    let mut end = 0;
    shapes.map(|(size, count, is_lazy)| {
        let offset = end;
        end += size * count;
        Slots {
            offset,
            size,
            count,
            is_lazy: is_lazy.into(),
        }
    })
}

/// The size of all those slots, in whole pages.
pub fn size(class: &Class) -> u64 {
    let [.., last] = queues(class);
    u64::from(last.offset + last.size * last.count).next_multiple_of(PAGE)
}

/// The device that a member sees.
pub fn device(class: &Class, client: &Client) -> Device {
    const MAC: u64 = 1 << 5;
    const SEGMENTS_AND_FLUSH: u64 = 1 << 2 | 1 << 9;
    const READ_ONLY: u64 = 1 << 5;
    let (number, features, words) = match class {
        Class::Network => (1, MAC, [client.address.value, 0]),
        // A request's header and status take two descriptors.
        Class::Disk { size, .. } => (
            2,
            SEGMENTS_AND_FLUSH | if client.is_privileged { 0 } else { READ_ONLY },
            [size.value / 512, u64::from(ALL - 2) << 32],
        ),
        Class::Vsock => (19, 0, [client.address.value, 0]),
    };
    let mut configuration = [0; 32];
    configuration[..16].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    Device {
        class: number,
        features,
        configuration,
        queues: queues(class),
    }
}
