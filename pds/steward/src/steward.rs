//! Serves the managers' calls, and sees a trial through.

use core::fmt::Arguments;
use core::sync::atomic::Ordering::{Acquire, Relaxed};

use septum_management::answers::{Standing, Status};
use septum_management::steward::Table;
use septum_management::{Answer, Call, Data, Question, Refusal, Rights};
use septum_protocols::operation::{Phase, Progress, Request};
use septum_reports::Wording;
use zerocopy::IntoBytes;

use crate::dump;
use crate::history::History;
use crate::pace::Pace;
use crate::text::{self, Pen};
use crate::transfer::{Target, Transfer};
use crate::world::{Memory, World};

/// In microseconds: how often a guest on trial is looked at, and how long a dump is kept for a reader.
const TRIAL_POLL: u64 = 5_000;
const HOLD: u64 = 2_000_000;

/// One partition's steward.
pub struct Steward<'a, W> {
    /// Its effects.
    pub world: W,
    table: &'a Table,
    name: &'a [u8],
    memory: Memory<'a>,
    history: History<'a>,
    /// The version of the guest in each slot.
    versions: [u64; 3],
    transfer: Option<Transfer<'a>>,
    /// The slot of an update that has been accepted, and is neither confirmed nor rolled back.
    trial: Option<u8>,
    /// What the managers have last been told of, and how often.
    announced: (Standing, u64),
    changes: u64,
    faults: u64,
    /// What bounds the work that managers cause health and the broker, and their lines in the journal.
    orders: Pace,
    counts: Pace,
    holds: Pace,
    complaints: Pace,
    /// The managers for whose call the counts have been asked for, as bits.
    counted: u64,
    /// When health was last asked to keep the dump, unless its reader has finished.
    held_at: Option<u64>,
}

impl<'a, W: World> Steward<'a, W> {
    /// A steward that has yet to [wake](Self::wake). `None` if its table names no partition.
    pub fn new(
        world: W,
        table: &'a Table,
        memory: Memory<'a>,
        wording: Wording<'a>,
    ) -> Option<Self> {
        let partition = table.partition as usize;
        Some(Self {
            world,
            table,
            name: &wording.table.all_partitions().nth(partition)?.name,
            memory,
            history: History::new(memory.journal, wording, partition),
            versions: [table.version; 3],
            transfer: None,
            trial: None,
            announced: Default::default(),
            changes: 0,
            faults: 0,
            orders: Pace::new(100_000, 10),
            counts: Pace::new(100_000, 1),
            holds: Pace::new(100_000, 10),
            complaints: Pace::new(1_000_000, 10),
            counted: 0,
            held_at: None,
        })
    }

    /// Catches up with health, and serves at most one call of each manager.
    pub fn wake(&mut self) {
        self.review();
        for (manager, mailbox) in self.memory.mailboxes.into_iter().enumerate() {
            let Some((mailbox, (serial, asked))) =
                mailbox.and_then(|it| Some((it, it.question()?)))
            else {
                continue;
            };
            let Some(outcome) = self.serve(manager, asked, mailbox.data).transpose() else {
                continue;
            };
            if let Err(refusal) = outcome
                && self.complaints.admit(self.world.now()).is_ok()
            {
                self.note(format_args!("refused: {refusal}"));
            }
            self.counted &= !(1 << manager);
            mailbox.reply(serial, outcome);
            self.notify(manager);
        }
    }

    fn progress(&self) -> Progress {
        zerocopy::transmute!(self.memory.operation.progress.load(Acquire))
    }

    fn version(&self, slot: u8) -> u64 {
        self.versions.get(usize::from(slot)).copied().unwrap_or(0)
    }

    fn standing(&self) -> Standing {
        let progress = self.progress();
        let slot = if progress.next != 0 {
            progress.next
        } else {
            progress.slot
        };
        Standing {
            phase: progress.phase.into(),
            starts: self.memory.status.starts.load(Acquire).into(),
            version: self.version(slot),
            good_version: self.version(progress.good),
        }
    }

    fn note(&mut self, text: Arguments) {
        self.world.ask(Request::Note, &text::note(text));
    }

    fn notify(&mut self, manager: usize) {
        if self.table.notified >> manager & 1 != 0 {
            self.world.notify(manager);
        }
    }

    fn review(&mut self) {
        let (versions, progress) = (self.versions, self.progress());
        let slot = |slot: Option<u64>| slot.unwrap_or(progress.slot.into()) as usize;
        (self.history).catch_up(|it| versions.get(slot(it)).copied().unwrap_or(0));
        self.faults += u64::from(progress.faults.wrapping_sub(self.faults as u16));
        if let Some(slot) = self.trial {
            self.watch_trial(slot);
        }
        let now = (self.standing(), self.faults);
        if core::mem::replace(&mut self.announced, now) == now {
            return;
        }
        self.changes += 1;
        for (manager, mailbox) in self.memory.mailboxes.into_iter().enumerate() {
            if let Some(mailbox) = mailbox.filter(|_| self.rights(manager).has(Rights::STATUS)) {
                mailbox.announce(self.changes);
                self.notify(manager);
            }
        }
    }

    /// Health keeps the trial's time, and goes back to the good slot by itself.
    fn watch_trial(&mut self, slot: u8) {
        let (version, progress) = (self.version(slot), self.progress());
        if progress.slot == slot && progress.phase == Phase::Running.number() {
            match self.memory.confirmation.load(Relaxed) == version {
                true => self.world.ask(Request::Confirm, &[]),
                false => self.world.wake_at(self.world.now() + TRIAL_POLL),
            }
        }
        let progress = self.progress();
        if progress.good == slot {
            self.note(format_args!("version {version} is confirmed"));
        } else if progress.slot != slot && progress.next != slot {
            let good = self.version(progress.good);
            self.note(format_args!("rolled back to version {good}"));
        } else {
            return;
        }
        self.trial = None;
    }

    fn rights(&self, manager: usize) -> Rights {
        Rights(self.table.rights.get(manager).copied().unwrap_or(0))
    }

    /// `Ok(None)` if the call must wait. Health then wakes the steward.
    fn serve(
        &mut self,
        manager: usize,
        asked: Question,
        data: Data,
    ) -> Result<Option<Answer>, Refusal> {
        let call = Call::from_number(asked.call).ok_or(Refusal::Malformed)?;
        if !self.rights(manager).has(call.needs()) {
            return Err(Refusal::NoRight);
        }
        if !self.is_ready_for(manager, call)? {
            return Ok(None);
        }
        let mut answer = Answer::default();
        let dump = self.memory.dump.ok_or(Refusal::NoDump);
        match call {
            Call::Status => answer.length = self.status(data),
            Call::Log => answer = self.history.log(asked.argument, data),
            Call::Standing => {
                data.write(0, self.standing().as_bytes());
                answer.length = size_of::<Standing>();
            }
            Call::Stop => self.world.ask(Request::Stop, &[]),
            Call::Start => self.world.ask(Request::Start, &[]),
            Call::Restart => self.world.ask(Request::Restart, &[]),
            Call::Begin => answer.result = self.begin(manager, (data, asked.length))?,
            Call::Write => {
                let mut transfer = self.take_transfer(manager)?;
                transfer.write(asked, data)?;
                self.transfer = Some(transfer);
            }
            Call::Commit => answer.result = self.commit(manager)?,
            Call::Dump => answer = dump::describe(dump?.0, self.table.machine, data)?,
            Call::Release => {
                if self.held_at.take().is_some() {
                    self.world.ask(Request::Hold, &[0]);
                }
            }
            Call::Read => answer = dump::read(dump?.0, dump?.1, asked, data)?,
        }
        Ok(Some(answer))
    }

    /// Asks health for what a call needs first, and says whether it has that.
    fn is_ready_for(&mut self, manager: usize, call: Call) -> Result<bool, Refusal> {
        let now = self.world.now();
        match call {
            Call::Stop | Call::Start | Call::Restart | Call::Commit => {
                if self.progress().phase == Phase::Retired.number() {
                    return Err(Refusal::Retired);
                }
                let admitted = self.orders.admit(now);
                return Ok(admitted.map_err(|then| self.world.wake_at(then)).is_ok());
            }
            Call::Status => {
                if self.counted >> manager & 1 == 0 && self.counts.admit(now).is_ok() {
                    self.world.ask(Request::Count, &[]);
                }
                self.counted |= 1 << manager;
            }
            Call::Dump | Call::Read
                if self.memory.dump.is_some_and(|it| dump::count(it.0) != 0) =>
            {
                if self.held_at.is_none_or(|then| now > then + HOLD / 4) {
                    if let Err(then) = self.holds.admit(now) {
                        self.world.wake_at(then);
                        return Ok(false);
                    }
                    self.held_at = Some(now);
                    self.world.ask(Request::Hold, &[HOLD]);
                }
            }
            Call::Dump => {}
            _ => return Ok(true),
        }
        Ok(self.progress().is_busy == 0)
    }

    /// Returns the answer's length.
    fn status(&mut self, data: Data) -> usize {
        self.review();
        let (counts, fault) = (&self.memory.status.counts, self.history.fault);
        let status = Status {
            standing: self.announced.0,
            changes: self.changes,
            faults: self.faults,
            fault_time: fault.map_or(0, |it| it.milliseconds),
            fault_version: fault.map_or(0, |it| it.version),
            dumps: self.memory.dump.map_or(0, |(notes, _)| dump::count(notes)),
            recorded: counts.recorded.load(Relaxed),
            delivered: counts.delivered.load(Relaxed),
            refused: counts.refused.iter().map(|it| it.load(Relaxed)).sum(),
        };
        data.write(0, status.as_bytes());
        let length = size_of::<Status>();
        let mut pen = Pen { data, length };
        self.history.describe_fault(&mut pen);
        pen.length
    }

    /// The slot that no broker is reading, or will read unasked, while there is no trial.
    fn spare(&self) -> u8 {
        if self.progress().good == 1 { 2 } else { 1 }
    }

    /// A header that passes takes the place of any transfer that is under way.
    fn begin(&mut self, manager: usize, header: (Data, u64)) -> Result<u64, Refusal> {
        if self.trial.is_some() {
            return Err(Refusal::OnTrial);
        }
        let target = Target {
            table: self.table,
            name: self.name,
            version: self.version(self.progress().good),
        };
        let slot = self.memory.slots[usize::from(self.spare() - 1)];
        let transfer = Transfer::begin(target, manager, header, slot)?;
        Ok(self.transfer.insert(transfer).claims.length)
    }

    fn take_transfer(&mut self, manager: usize) -> Result<Transfer<'a>, Refusal> {
        (self.transfer.take_if(|it| it.manager == manager)).ok_or(Refusal::NotBegun)
    }

    fn commit(&mut self, manager: usize) -> Result<u64, Refusal> {
        let transfer = self.take_transfer(manager)?;
        let (version, slot) = (transfer.claims.version, self.spare());
        transfer.finish()?;
        self.versions[usize::from(slot)] = version;
        self.trial = Some(slot);
        self.memory.confirmation.store(0, Relaxed);
        self.note(format_args!("trying version {version}"));
        self.world
            .ask(Request::Try, &[slot.into(), self.table.patience]);
        Ok(version)
    }
}
