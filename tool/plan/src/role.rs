//! What each PD that Septum adds is for, and how far a partition must trust it.

/// Why a PD is in a plan.
#[derive(Clone, Copy, Debug)]
pub struct Role {
    /// What it does.
    pub duty: Duty,
    /// For whom.
    pub serves: Serves,
    /// The worst that it could do to them.
    pub level: Level,
    /// How it could. It follows "because it".
    pub why: &'static str,
}

/// A kind of PD.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Duty {
    /// Owns a partition's vCPUs and lines.
    Broker,
    /// Emulates a partition's UART, and asks for injections.
    Vmm,
    /// Runs a partition's firmware on one hart.
    Monitor,
    /// Signs a partition's attestation reports.
    Attest,
    /// Keeps one core to its `bandwidth`.
    Regulator,
    /// Starts, stops and reports on partitions.
    Health,
    /// Shares the UART.
    Console,
    /// Confines DMA.
    Iommu,
    /// Sets the cache's way masks.
    WayMasks,
    /// Zeroes memory once the critical guests run.
    Filler,
    /// Keeps a plain PD's doorbell to its `interval`.
    Relay,
    /// Stands between a partition's virtqueues and their back ends.
    Gate,
    /// Is the back end of a `<network>`.
    Switch,
    /// Is that of a `<disk>`.
    Disk,
    /// Is that of a `<vsock>`.
    Vsock,
    /// Drives the card or the medium behind shared devices.
    Driver,
    /// Serves a partition's managers, and checks its updates.
    Steward,
}

impl Duty {
    /// The name of its installed program.
    pub(crate) fn program(self) -> &'static str {
        match self {
            Self::Broker => "irq-broker",
            Self::Vmm => "vmm",
            Self::Monitor => "firmware-monitor",
            Self::Attest => "attest",
            Self::Regulator | Self::WayMasks => "cache",
            Self::Health => "health",
            Self::Console => "console",
            Self::Iommu => "iommu",
            Self::Filler => "filler",
            Self::Relay => "relay",
            Self::Gate => "gate",
            Self::Switch => "switch",
            Self::Disk => "disk",
            Self::Vsock => "vsock",
            Self::Driver => "driver",
            Self::Steward => "steward",
        }
    }
}

/// The partitions that must trust a PD.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Serves {
    /// The one with this index.
    Partition(usize),
    /// Those with these indices, as bits.
    Some(u16),
    /// Every one.
    All,
    /// Those that are not critical.
    NotCritical,
    /// Whichever has this core.
    Core(usize),
}

/// The worst that someone could do to a partition, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Read or change its memory.
    Everything,
    /// Stop or delay it.
    Progress,
    /// Give it false data.
    Data,
}

/// The role of each PD that Septum has added, by its name.
#[derive(Clone, Debug, Default)]
pub struct Roles(Vec<(String, Role)>);

impl Roles {
    pub(crate) fn add(&mut self, pd: &str, role: Role) {
        self.0.push((pd.into(), role));
    }

    /// `None` for a PD that the system file itself has.
    pub fn of(&self, pd: &str) -> Option<Role> {
        let (_, role) = self.0.iter().find(|(name, _)| name == pd)?;
        Some(*role)
    }

    /// The name of the PD that has this duty for partition `index` alone.
    pub fn own(&self, index: usize, duty: Duty) -> Option<&str> {
        self.find(duty, Serves::Partition(index))
    }

    /// The name of the PD that has this duty for all partitions.
    pub fn shared(&self, duty: Duty) -> Option<&str> {
        self.find(duty, Serves::All)
    }

    /// The name of the broker of partition `index`.
    ///
    /// # Panics
    ///
    /// If there is no such partition.
    pub fn broker(&self, index: usize) -> &str {
        self.own(index, Duty::Broker)
            .expect("every partition has a broker")
    }

    fn find(&self, duty: Duty, serves: Serves) -> Option<&str> {
        let is_it = |(_, role): &&(String, Role)| role.duty == duty && role.serves == serves;
        self.0.iter().find(is_it).map(|(name, _)| name.as_str())
    }
}
