//! What is written to the distributor reads back.

use septum_guest::gic::{Bits, GICD_IROUTER, GICD_ITARGETSR, ICFGR, IPRIORITYR};
use septum_test_guests::{EDGES, LEVELS};

use crate::rig::{Rig, State};
use crate::transcript::see;

/// Only the top five bits of a priority need exist.
const PRIORITY_BITS: u32 = 0xf8f8_f8f8;

pub fn enables(rig: Rig) {
    for line in EDGES.into_iter().chain(LEVELS).chain(16..32) {
        see(rig.bit(Bits::SetEnable, line), false);
        for (bits, enabled) in [(Bits::SetEnable, true), (Bits::ClearEnable, false)] {
            rig.strobe(bits, line);
            see(rig.bit(Bits::SetEnable, line), enabled);
            see(rig.bit(Bits::ClearEnable, line), enabled);
        }
    }
    // Several lines in one write, whose zeros change nothing.
    let (set, clear) = (
        rig.word(Bits::SetEnable, EDGES[0]),
        rig.word(Bits::ClearEnable, EDGES[0]),
    );
    for (register, value, result) in [
        (set, 0xa500_0000, 0xa500_0000),
        (set, 0x0f00_0000, 0xaf00_0000),
        (clear, 0x3c00_0000, 0x8300_0000),
        (set, 0, 0x8300_0000),
        (clear, 0, 0x8300_0000),
        (clear, !0, 0),
    ] {
        register.write(0, value);
        see(set.read(0), result);
    }
}

pub fn priorities(rig: Rig) {
    for line in [0, 12, 16, 28, EDGES[0], EDGES[8], LEVELS[0]] {
        let word = rig.block(line).at(IPRIORITYR + line as usize);
        word.write(0, 0x1f_a8_50_ff);
        see(word.read(0) & PRIORITY_BITS, 0x18_a8_50_f8);
        for (byte, priority) in [0xf8, 0x50, 0xa8, 0x18].into_iter().enumerate() {
            see(word.read8(byte) & 0xf8, priority);
        }
        word.write8(2, 0x68);
        see(word.read(0) & PRIORITY_BITS, 0x18_68_50_f8);
        for priority in (0..=0xf8).step_by(8) {
            word.write8(1, priority);
            see(word.read8(1), priority);
        }
    }
}

pub fn targets(rig: Rig) {
    if rig.version() == 2 {
        let word = rig.distributor.at(GICD_ITARGETSR + EDGES[0] as usize);
        word.write(0, 0x01_04_02_01);
        see(word.read(0), 0x01_04_02_01);
        word.write8(3, 0x02);
        word.write8(0, 0);
        see(word.read(0), 0x02_04_02_00);
        see(word.read8(2), 0x04);
        word.write8(1, 0x06);
        see(word.read8(1), 0x06);
        // The private lines' registers are read-only, and name the core that reads them.
        rig.distributor.write(GICD_ITARGETSR, 0x02_02_02_02);
        see(rig.distributor.read(GICD_ITARGETSR), 0x01_01_01_01);
    } else {
        let router = |index: usize| rig.distributor.at(GICD_IROUTER + 8 * EDGES[index] as usize);
        for cpu in [2, 0, 1] {
            router(0).write64(0, cpu);
            router(1).write(0, 2 - cpu as u32);
            router(1).write(4, 0);
            see(router(0).read64(0), cpu);
            see(router(0).read(0), cpu as u32);
            see(router(0).read(4), 0);
            see(router(1).read64(0), 2 - cpu);
        }
    }
}

pub fn triggers(rig: Rig) {
    // The low bit of each pair is reserved.
    let edges = |line: u32| rig.block(line).read(ICFGR + line as usize / 16 * 4) & 0xaaaa_aaaa;
    see(edges(0), 0xaaaa_aaaa);
    see(edges(EDGES[0]) >> 16, 0xaaaa);
    see(edges(EDGES[8]) & 0xffff, 0x00aa);
    rig.set_edge(EDGES[9], false);
    rig.set_edge(LEVELS[2], true);
    see(edges(EDGES[8]) & 0xffff, 0x20a2);
    // An SGI is always an edge.
    rig.set_edge(3, false);
    see(edges(0), 0xaaaa_aaaa);
}

pub fn groups(rig: Rig) {
    for (line, owned) in [(0, !0), (EDGES[0], 0xff00_0000), (EDGES[8], 0xff)] {
        let word = rig.word(Bits::Group, line);
        for pattern in [!0, 0x5a5a_5a5a, 0xc3c3_c3c3, 0] {
            word.write(0, pattern & owned);
            see(word.read(0), pattern & owned);
        }
    }
}

/// A line that the guest does not own reads as zero and ignores writes. Alone among the scenarios,
/// this one fails on a real GIC.
pub fn foreign_lines(rig: Rig) {
    let line = LEVELS[3] + 1;
    rig.enable(line, 0x80);
    rig.set_edge(line, true);
    rig.pend(line);
    see(rig.bit(Bits::SetEnable, line), false);
    see(rig.bit(Bits::Group, line), false);
    see(rig.distributor.read8(IPRIORITYR + line as usize), 0);
    see(
        rig.distributor.read(ICFGR + line as usize / 16 * 4) >> 16,
        0,
    );
    rig.expect_none();
    rig.strobe(Bits::SetActive, line);
    rig.expect_state(line, State::Inactive);

    let shared_word = rig.word(Bits::SetEnable, line);
    shared_word.write(0, !0);
    see(shared_word.read(0), 0xff);
}
