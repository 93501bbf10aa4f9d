//! What an Arm guest was doing when it trapped. The classes are those of the Arm ARM's `ESR_EL2`.

use core::fmt;

use septum_protocols::syndrome::{Syndrome, class};

/// The registers that a guest is likely to try, by `op0`, `op1`, `CRn`, `CRm` and `op2`.
const NAMES: [([u8; 5], &str); 18] = [
    ([2, 0, 0, 2, 2], "MDSCR_EL1"),
    ([2, 0, 1, 0, 4], "OSLAR_EL1"),
    ([3, 0, 1, 0, 1], "ACTLR_EL1"),
    ([3, 0, 1, 2, 0], "ZCR_EL1"),
    ([3, 0, 5, 3, 0], "ERRIDR_EL1"),
    ([3, 0, 10, 4, 3], "LORC_EL1"),
    ([3, 0, 12, 11, 5], "ICC_SGI1R_EL1"),
    ([3, 1, 11, 0, 2], "L2CTLR_EL1"),
    ([3, 1, 11, 0, 3], "L2ECTLR_EL1"),
    ([3, 1, 15, 0, 0], "L2ACTLR_EL1"),
    ([3, 1, 15, 2, 0], "CPUACTLR_EL1"),
    ([3, 1, 15, 2, 1], "CPUECTLR_EL1"),
    ([3, 1, 15, 3, 0], "CBAR_EL1"),
    ([3, 3, 9, 12, 0], "PMCR_EL0"),
    ([3, 3, 9, 13, 0], "PMCCNTR_EL0"),
    ([3, 3, 14, 2, 0], "CNTP_TVAL_EL0"),
    ([3, 3, 14, 2, 1], "CNTP_CTL_EL0"),
    ([3, 3, 14, 2, 2], "CNTP_CVAL_EL0"),
];

/// The instruction, or else the kind of it, as an assembler would have it.
pub struct Trap(pub Syndrome);

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self(syndrome) = *self;
        let encoding @ [op0, op1, n, m, op2] = syndrome.encoding().map(|field| field as u8);
        let direction = |read, write| if syndrome.0 & 1 != 0 { read } else { write };
        f.write_str(match syndrome.class() {
            class::SYSTEM_REGISTER if op0 == 1 => {
                return write!(f, "sys #{op1}, c{n}, c{m}, #{op2}");
            }
            class::SYSTEM_REGISTER => {
                f.write_str(direction("mrs ", "msr "))?;
                return match NAMES.iter().find(|(known, _)| *known == encoding) {
                    Some((_, name)) => f.write_str(name),
                    None => write!(f, "S{op0}_{op1}_C{n}_C{m}_{op2}"),
                };
            }
            kind @ (0x03 | 0x05) => {
                let (verb, unit) = (direction("mrc", "mcr"), if kind == 3 { 15 } else { 14 });
                return write!(f, "{verb} p{unit}, {op1}, c{n}, c{m}, {op2}");
            }
            0x04 | 0x0c => direction("mrrc", "mcrr"),
            0x06 => "ldc or stc",
            class::UNKNOWN => "an undefined one",
            class::FPU => "floating point",
            0x09 => "pointer authentication",
            0x0e => "an illegal state",
            0x19 => "SVE",
            0x1a => "eret",
            0x1d => "SME",
            0x22 => "a misaligned pc",
            0x26 => "a misaligned stack",
            class::SERROR => "a system error",
            0x30..=0x35 | 0x38 | 0x3c => "a debug event",
            other => return write!(f, "exception class {other:#x}"),
        })
    }
}
