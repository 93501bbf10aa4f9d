//! Why a command fails.

use core::fmt;

use septum_linux::system::Errno;
use septum_management::Refusal;

pub enum Error {
    Usage,
    NotManaged(Option<&'static str>),
    Ambiguous,
    NotUpdatable,
    NoDoorbell,
    NoAnswer,
    Refused(Refusal),
    /// The version that was tried, and the one that is back.
    RolledBack(u64, u64),
    /// What could not be done, and to what.
    System(&'static str, &'static str, Errno),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Usage => write!(f, "unknown command, or wrong arguments"),
            Self::NotManaged(Some(name)) => {
                write!(f, "this partition has no <manages> for {name:?}")
            }
            Self::NotManaged(None) => write!(
                f,
                "this partition has no <manages>, or /proc and /sys are not mounted"
            ),
            Self::Ambiguous => write!(f, "name one of the partitions that `septum-ctl list` shows"),
            Self::NotUpdatable => write!(f, "this partition has no <update>"),
            Self::NoDoorbell => write!(
                f,
                "the doorbell is not among /dev/gpiochip*; Linux needs its GPIO driver"
            ),
            Self::NoAnswer => write!(f, "the steward does not answer"),
            Self::Refused(refusal) => write!(f, "refused: {refusal}"),
            Self::RolledBack(tried, good) => write!(
                f,
                "version {tried} has failed its trial; version {good} is back"
            ),
            Self::System(action, what, errno) => {
                write!(f, "cannot {action} {}: {errno}", what.escape_debug())
            }
        }
    }
}
