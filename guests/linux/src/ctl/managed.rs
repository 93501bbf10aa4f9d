//! A partition that this one manages, and the way to its steward.

use septum_linux::doorbell::Doorbell;
use septum_linux::system::{self, STDERR};
use septum_linux::tree::Memory;
use septum_management::answers::Standing;
use septum_management::{Client, Link, Mailbox};

use crate::error::Error;

/// What its node is compatible with.
pub const KIND: &str = "septum,management";
/// In microseconds: how often a state is looked at, and how long an answer may take.
const POLL: u64 = 20_000;
const PATIENCE: u64 = 120_000_000;

pub struct Bell {
    doorbell: Doorbell,
    /// The microseconds slept since the last ring.
    waited: u64,
}

fn give_up(error: Error) -> ! {
    system::print_line(STDERR, format_args!("septum-ctl: {error}"));
    system::exit(1)
}

impl Link for Bell {
    fn ring(&mut self) {
        self.waited = 0;
        if let Err(errno) = self.doorbell.ring() {
            give_up(Error::System("ring", "the doorbell", errno));
        }
    }

    fn pause(&mut self) {
        let time = (self.waited / 4).clamp(100, POLL);
        system::sleep(time);
        self.waited += time;
        if self.waited > PATIENCE {
            give_up(Error::NoAnswer);
        }
    }
}

pub struct Managed {
    memory: Memory,
    client: Client<'static, Bell>,
}

impl Managed {
    /// The one with this name, or else the only one.
    pub fn find(name: Option<&'static str>) -> Result<Self, Error> {
        let mut found = None;
        let is_named = |it: &Memory| name.is_none_or(|name| it.name == name);
        if Memory::find_kind(KIND, |it| is_named(&it).then(|| found.replace(it))?).is_some() {
            return Err(Error::Ambiguous);
        }
        let memory = found.ok_or(Error::NotManaged(name))?;
        let words = (memory.map(true)).map_err(|errno| Error::System("map", "/dev/mem", errno))?;
        let doorbell = memory
            .doorbell
            .and_then(Doorbell::open)
            .ok_or(Error::NoDoorbell)?;
        let client = Client {
            mailbox: Mailbox::new(words).ok_or(Error::NotManaged(name))?,
            link: Bell {
                doorbell,
                waited: 0,
            },
        };
        Ok(Self { memory, client })
    }

    pub fn name(&self) -> &str {
        &self.memory.name
    }

    /// Makes some calls, while other processes wait with theirs.
    pub fn calls<T, E>(
        &mut self,
        work: impl FnOnce(&mut Client<Bell>) -> Result<T, E>,
    ) -> Result<T, Error>
    where
        Error: From<E>,
    {
        let _lock =
            (self.memory.lock()).map_err(|errno| Error::System("lock", "the mailbox", errno))?;
        Ok(work(&mut self.client)?)
    }

    /// Waits until the number of changes differs from `since`, or else from what it is now.
    pub fn await_change(&mut self, since: Option<u64>) -> Result<(), Error> {
        let now = self.calls(|client| client.status(|_| {}))?.changes;
        while self.client.mailbox.changes() == since.unwrap_or(now) {
            system::sleep(POLL);
        }
        Ok(())
    }

    /// Waits until the partition stands as wanted.
    pub fn until(&mut self, is_wanted: impl Fn(&Standing) -> bool) -> Result<Standing, Error> {
        loop {
            let standing = self.calls(|client| client.standing())?;
            if is_wanted(&standing) {
                return Ok(standing);
            }
            system::sleep(POLL);
        }
    }
}
