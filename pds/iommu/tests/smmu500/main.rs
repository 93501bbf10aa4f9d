//! The MMU-500 driver against a register model. QEMU has no such SMMU, so no test boots it.

mod model;

use septum_iommu::driver::{Access, Driver, Failed, Fault};
use septum_iommu::smmu500::Smmu500;

use crate::model::Model;

const DMA0: u32 = 0x14e8;
const DMA1: u32 = 0x14e9;
const ETH3: u32 = 0x877;
/// Where both guests see 2 MiB of RAM, and the first a page that it may only read.
const RAM: u64 = 0x4000_0000;
const SHARED: u64 = 0x80_0000_3000;
/// Where each partition's RAM really is.
const PHYSICAL: [u64; 2] = [0x8_7000_0000, 0x8_6000_0000];

fn partition(partition: usize) -> Access {
    let root = 0x8_0020_0000 + 0x1_0000 * partition as u64;
    Access::Translated { partition, root }
}

fn started() -> (Smmu500, Model) {
    let mut model = Model::new();
    for (root, ram) in [0x8_0020_0000, 0x8_0021_0000].into_iter().zip(PHYSICAL) {
        (model.memory).extend([(root + 8, root + 0x2003), (root + 0x2000, ram | 0x4c1)]);
    }
    model.memory.extend([
        (0x8_0020_1000, 0x8_0020_3003),
        (0x8_0020_3000, 0x8_0020_4003),
        (0x8_0020_4018, 0x1234_5000 | 0x443),
    ]);
    assert_eq!(model.access(DMA0, RAM, true), Some(RAM));
    let mut driver = Smmu500::default();
    driver.start(&mut model).unwrap();
    (driver, model)
}

#[test]
fn every_stream_starts_blocked_and_silent() {
    let (mut driver, mut model) = started();
    assert!(
        (0..0x8000)
            .step_by(7)
            .all(|stream| model.access(stream, RAM, true).is_none())
    );
    assert!(!model.is_interrupting());
    assert_eq!(driver.fault(&mut model), None);
}

#[test]
fn a_device_reaches_its_own_partition_only() {
    let (mut driver, mut model) = started();
    for (device, stream, owner) in [(0, DMA0, 0), (1, DMA1, 1), (31, ETH3, 0)] {
        (driver.connect(&mut model, device, stream, partition(owner))).unwrap();
        let reached = model.access(stream, RAM + 0x1_2345, true);
        assert_eq!(reached, Some(PHYSICAL[owner] + 0x1_2345));
    }
    assert_eq!(model.access(DMA0, SHARED + 8, false), Some(0x1234_5008));
    assert!(!model.is_interrupting());

    for (stream, address, write) in [
        (DMA0, PHYSICAL[1], true),
        (DMA0, SHARED, true),
        (DMA1, SHARED, false),
        (ETH3, RAM + 0x20_0000, false),
        (ETH3, 1 << 40 | RAM, true),
    ] {
        assert_eq!(model.access(stream, address, write), None);
        assert!(model.is_interrupting());
        let fault = Fault {
            stream,
            address,
            write,
        };
        assert_eq!(driver.fault(&mut model), Some(fault));
        assert_eq!(driver.fault(&mut model), None);
        assert!(!model.is_interrupting());
    }
}

#[test]
fn a_flood_of_faults_does_not_hide_a_neighbours() {
    let (mut driver, mut model) = started();
    driver.connect(&mut model, 0, DMA0, partition(0)).unwrap();
    driver.connect(&mut model, 1, DMA1, partition(1)).unwrap();
    for stream in [DMA0, DMA0, DMA0, DMA1] {
        model.access(stream, 0, true);
    }
    let streams = std::iter::from_fn(|| driver.fault(&mut model)).map(|fault| fault.stream);
    assert_eq!(streams.take(3).collect::<Vec<_>>(), [DMA0, DMA1]);
}

#[test]
fn a_device_that_changes_hands_keeps_nothing_in_the_tlb() {
    let (mut driver, mut model) = started();
    for (access, reached) in [
        (partition(1), PHYSICAL[1]),
        (partition(0), PHYSICAL[0]),
        (Access::Bypass, RAM),
        (partition(1), PHYSICAL[1]),
    ] {
        driver.connect(&mut model, 2, DMA0, access).unwrap();
        assert_eq!(model.access(DMA0, RAM, true), Some(reached));
        assert_eq!(model.access(DMA1, RAM, true), None);
        (driver.connect(&mut model, 2, DMA0, Access::Blocked)).unwrap();
        assert_eq!(model.access(DMA0, RAM, true), None);
        assert!(!model.is_interrupting());
    }
}

#[test]
fn hardware_that_cannot_confine_is_refused() {
    let flaws: [fn(&mut Model); 5] = [
        // As on QEMU, where all of it reads as zero
        |model| model.registers.clear(),
        |model| *model.registers.get_mut(&0x20).unwrap() &= !(1 << 29),
        |model| *model.registers.get_mut(&0x28).unwrap() = 0x5511,
        |model| model.locked = true,
        |model| model.sync_time = u32::MAX,
    ];
    for flaw in flaws {
        let mut model = Model::new();
        flaw(&mut model);
        assert_eq!(Smmu500::default().start(&mut model), Err(Failed));
    }
    let (mut driver, mut model) = started();
    for (device, stream, owner) in [(48, DMA0, 0), (0, 0x8000, 0), (0, DMA0, 16)] {
        let result = driver.connect(&mut model, device, stream, partition(owner));
        assert_eq!(result, Err(Failed));
    }
}
