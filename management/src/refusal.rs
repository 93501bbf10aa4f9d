//! Why a steward says no.

use core::fmt;

septum_protocols::numbered! {
    /// Why a call was refused. Nothing has changed for the running guest.
    #[allow(missing_docs, reason = "`Display` has the words")]
    pub enum Refusal: u64 {
        NoRight = 1,
        Malformed = 2,
        Retired = 3,
        NotAPayload = 4,
        OtherFormat = 5,
        BadSignature = 6,
        OtherPartition = 7,
        OtherConfiguration = 8,
        NotNewer = 9,
        TooLarge = 10,
        CutShort = 11,
        Altered = 12,
        NotBegun = 13,
        OnTrial = 14,
        NoDump = 15,
        DumpReplaced = 16,
    }
}

/// At most 47 bytes, so that a note in the journal has room for them.
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NoRight => "the manager has no right to that",
            Self::Malformed => "the call is malformed",
            Self::Retired => "the partition can never start again",
            Self::NotAPayload => "this is not a payload",
            Self::OtherFormat => "the payload is of an unknown format",
            Self::BadSignature => "the payload is altered, or has another key",
            Self::OtherPartition => "the payload is for another partition",
            Self::OtherConfiguration => "the payload is for another configuration",
            Self::NotNewer => "the payload is older, or of the same version",
            Self::TooLarge => "the payload is too large",
            Self::CutShort => "the payload is cut short",
            Self::Altered => "the payload is altered",
            Self::NotBegun => "this manager has no update under way",
            Self::OnTrial => "an update is still on trial",
            Self::NoDump => "there is no dump",
            Self::DumpReplaced => "a newer dump has replaced this one",
        })
    }
}

impl core::error::Error for Refusal {}
