//! What an Arm guest's ID registers may announce.
//!
//! Each field is shown as the core has it, up to the highest value whose features work in a
//! partition. A field that is not listed is hidden, and so is all that later cores add.

/// A field that needs nothing of the kernel, whatever its value. The signed ones must have this.
const ANY: u64 = 0xf;
/// PMUv3 of Armv8.1, in both states. Later versions have counters of 64 bits.
const PMU_VERSION: u64 = 4;

/// A register's `CRm` and `op2`, and for each field its name, its lowest bit and its ceiling.
type Register = (usize, usize, &'static [(&'static str, u32, u64)]);

/// The names are those of Arm DDI 0487, chapter D24.
#[rustfmt::skip]
const LIMITED: &[Register] = &[
    // ID_PFR0_EL1, ID_PFR1_EL1 and ID_DFR0_EL1
    (1, 0, &[("State0", 0, ANY), ("State1", 4, ANY), ("State2", 8, ANY), ("State3", 12, ANY), ("CSV2", 16, 1),
        ("DIT", 24, 1), ("RAS", 28, 1)]),
    (1, 1, &[("ProgMod", 0, ANY), ("MProgMod", 8, ANY), ("GenTimer", 16, ANY), ("GIC", 28, ANY)]),
    (1, 2, &[("CopDbg", 0, 0xa), ("MMapDbg", 8, ANY), ("MProfDbg", 20, ANY)]),
    // ID_AA64PFR0_EL1 and ID_AA64PFR1_EL1. From CSV2 2 on there is `SCXTNUM_EL1`, which traps.
    (4, 0, &[("EL0", 0, ANY), ("EL1", 4, ANY), ("FP", 16, ANY), ("AdvSIMD", 20, ANY), ("GIC", 24, ANY),
        ("RAS", 28, 1), ("SVE", 32, 1), ("DIT", 48, 1), ("CSV2", 56, 1), ("CSV3", 60, 1)]),
    (4, 1, &[("BT", 0, 1), ("SSBS", 4, 2), ("CSV2_frac", 32, 1)]),
    // ID_AA64DFR0_EL1
    (5, 0, &[("DebugVer", 0, 0xa), ("BRPs", 12, ANY), ("WRPs", 20, ANY), ("CTX_CMPs", 28, ANY), ("DoubleLock", 36, ANY)]),
    // ID_AA64ISAR0_EL1 to ID_AA64ISAR2_EL1
    (6, 0, &[("AES", 4, ANY), ("SHA1", 8, ANY), ("SHA2", 12, ANY), ("CRC32", 16, ANY), ("Atomic", 20, ANY),
        ("RDM", 28, ANY), ("SHA3", 32, ANY), ("SM3", 36, ANY), ("SM4", 40, ANY), ("DP", 44, ANY), ("FHM", 48, ANY),
        ("TS", 52, ANY), ("TLB", 56, 2), ("RNDR", 60, 1)]),
    (6, 1, &[("DPB", 0, 2), ("APA", 4, 5), ("API", 8, 5), ("JSCVT", 12, ANY), ("FCMA", 16, ANY), ("LRCPC", 20, ANY),
        ("GPA", 24, 1), ("GPI", 28, 1), ("FRINTTS", 32, ANY), ("SB", 36, ANY), ("SPECRES", 40, 1), ("BF16", 44, ANY),
        ("DGH", 48, ANY), ("I8MM", 52, ANY), ("XS", 56, 1)]),
    (6, 2, &[("WFxT", 0, 2), ("RPRES", 4, 1), ("GPA3", 8, 1), ("APA3", 12, 5), ("BC", 20, 1), ("PAC_frac", 24, 1),
        ("CLRBHB", 28, 1), ("PRFMSLC", 40, 1), ("RPRFM", 48, 1), ("CSSC", 52, 1), ("LUT", 56, 1)]),
    // ID_AA64MMFR0_EL1 to ID_AA64MMFR2_EL1. A guest has 40 bits of physical address.
    (7, 0, &[("PARange", 0, 2), ("ASIDBits", 4, ANY), ("BigEnd", 8, ANY), ("SNSMem", 12, ANY), ("BigEndEL0", 16, ANY),
        ("TGran16", 20, 1), ("TGran64", 24, ANY), ("ExS", 44, 1), ("ECV", 60, 1)]),
    (7, 1, &[("HAFDBS", 0, 2), ("HPDS", 12, 2), ("LO", 16, 1), ("PAN", 20, 3), ("SpecSEI", 24, ANY), ("TWED", 32, 1),
        ("ETS", 36, ANY), ("AFP", 44, 1), ("nTLBPA", 48, 1), ("TIDCP1", 52, 1), ("CMOW", 56, 1), ("ECBHB", 60, 1)]),
    (7, 2, &[("CnP", 0, 1), ("UAO", 4, 1), ("LSM", 8, 1), ("IESB", 12, 1), ("VARange", 16, 1), ("CCIDX", 20, 1),
        ("ST", 28, 1), ("AT", 32, 1), ("IDS", 36, 1), ("TTL", 48, 1), ("BBM", 52, 2), ("E0PD", 60, 1)]),
];

/// `PerfMon` and `PMUVer`: a register's `CRm` and `op2`, and the field's lowest bit.
const COUNTERS: [(usize, usize, u32); 2] = [(1, 2, 24), (5, 0, 8)];

fn index(crm: usize, op2: usize) -> usize {
    (crm - 1) * 8 + op2
}

/// See [`septum_protocols::boot::VcpuSpec::ceilings`].
pub(crate) fn ceilings(has_counters: bool) -> [u64; 56] {
    let mut ceilings = [0; 56];
    // The rest of AArch32's registers, but for ID_DFR1_EL1; and ID_AA64ZFR0_EL1.
    ceilings[index(1, 3)..=index(3, 6)].fill(u64::MAX);
    ceilings[index(3, 5)] = 0;
    ceilings[index(4, 4)] = u64::MAX;
    for &(crm, op2, fields) in LIMITED {
        ceilings[index(crm, op2)] = fields.iter().map(|(_, shift, most)| most << shift).sum();
    }
    for (crm, op2, shift) in COUNTERS.into_iter().filter(|_| has_counters) {
        ceilings[index(crm, op2)] |= PMU_VERSION << shift;
    }
    ceilings
}
