//! The RISC-V PLIC's registers, by the memory map in its specification, version 1.0.

/// Sources are numbered below this.
pub const SOURCES: usize = 1024;
/// The registers that contexts share lie below this offset, for as many contexts as 32 harts have.
pub const SHARED_SIZE: u64 = 0x4000;

const PENDING: u64 = 0x1000;
const ENABLES: u64 = 0x2000;
const ENABLES_STRIDE: u64 = 0x80;
const CONTEXTS: u64 = 0x20_0000;
const CONTEXT_STRIDE: u64 = 0x1000;

/// A 32-bit register. A `word` holds the bits of 32 sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the specification's")]
pub enum Register {
    Priority { source: u32 },
    Pending { word: u32 },
    Enable { context: u32, word: u32 },
    Threshold { context: u32 },
    Claim { context: u32 },
}

impl Register {
    /// The register at an offset that is a multiple of 4, unless that is reserved.
    #[inline(always)]
    pub fn at(offset: u64) -> Option<Self> {
        let word = (offset % ENABLES_STRIDE / 4) as u32;
        match offset {
            ..PENDING => Some(Self::Priority {
                source: offset as u32 / 4,
            }),
            PENDING..ENABLES => {
                (offset < PENDING + ENABLES_STRIDE).then_some(Self::Pending { word })
            }
            ENABLES..CONTEXTS => Some(Self::Enable {
                context: ((offset - ENABLES) / ENABLES_STRIDE) as u32,
                word,
            }),
            CONTEXTS.. => {
                let context = ((offset - CONTEXTS) / CONTEXT_STRIDE) as u32;
                match offset % CONTEXT_STRIDE {
                    0 => Some(Self::Threshold { context }),
                    4 => Some(Self::Claim { context }),
                    _ => None,
                }
            }
        }
    }

    /// Its offset. A context's threshold starts a page that holds only that and its claim.
    #[inline(always)]
    pub const fn offset(self) -> u64 {
        match self {
            Self::Priority { source } => 4 * source as u64,
            Self::Pending { word } => PENDING + 4 * word as u64,
            Self::Enable { context, word } => {
                ENABLES + ENABLES_STRIDE * context as u64 + 4 * word as u64
            }
            Self::Threshold { context } => CONTEXTS + CONTEXT_STRIDE * context as u64,
            Self::Claim { context } => CONTEXTS + CONTEXT_STRIDE * context as u64 + 4,
        }
    }
}
