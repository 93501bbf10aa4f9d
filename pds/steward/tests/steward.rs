//! A steward under a manager that sends anything at all, beside a model of health.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ed25519_dalek::{Signer, SigningKey};
use fastrand::Rng;
use septum_management::payload::{Claims, FORMAT, HEADER_SIZE, Header, MAGIC};
use septum_management::steward::Table;
use septum_management::{Answer, Call, Data, Mailbox, Phase, Question, Refusal, Rights};
use septum_protocols::config::{Health, Segment};
use septum_protocols::operation::{Operation, Progress, Request};
use septum_reports::Wording;
use septum_steward::{Memory, Steward, World};
use sha2::{Digest, Sha256};
use zerocopy::{FromZeros, IntoBytes, transmute};

const SLOT: usize = 2048;
const RAM: u64 = 4096;

fn zeroed<T: FromZeros>() -> &'static mut T {
    Box::leak(Box::new(T::new_zeroed()))
}

fn words(bytes: usize) -> &'static [AtomicU64] {
    Vec::from_iter((0..bytes / 8).map(|_| AtomicU64::new(0))).leak()
}

fn key() -> SigningKey {
    SigningKey::from_bytes(&[7; 32])
}

fn payload(version: u64, change: impl FnOnce(&mut Claims)) -> Vec<u8> {
    let (mut claims, body) = (Claims::new_zeroed(), [version as u8; 64]);
    (claims.magic, claims.format, claims.version) = (MAGIC, FORMAT, version);
    (claims.length, claims.digest) = (HEADER_SIZE as u64 + 64, Sha256::digest(body).into());
    claims.boot.segments[0] = Segment {
        source: HEADER_SIZE as u64,
        destination: RAM - 64,
        size: 64,
        part: 0,
    };
    change(&mut claims);
    let signature = key().sign(claims.as_bytes()).to_bytes();
    [Header { claims, signature }.as_bytes(), &body].concat()
}

/// Starts whatever it is told to try, at once.
struct Model {
    operation: &'static Operation,
    progress: Progress,
    now: u64,
    requests: Vec<Request>,
}

impl World for Model {
    fn now(&self) -> u64 {
        self.now
    }
    fn wake_at(&mut self, time: u64) {
        self.now = time;
    }
    fn ask(&mut self, request: Request, words: &[u64]) {
        match request {
            Request::Try => self.progress.slot = words[0] as u8,
            Request::Confirm => self.progress.good = self.progress.slot,
            _ => {}
        }
        self.requests.push(request);
        self.operation
            .progress
            .store(transmute!(self.progress), Relaxed);
    }
    fn notify(&mut self, _: usize) {}
}

struct Rig {
    steward: Steward<'static, Model>,
    memory: Memory<'static>,
}

impl Rig {
    fn new(rights: [Rights; 2]) -> Self {
        let table: &mut Table = zeroed();
        (table.key, table.slot_size) = (key().verifying_key().to_bytes(), SLOT as u64);
        table.machine.banks[0].size = RAM;
        table.rights[..2].copy_from_slice(&rights.map(|it| it.0));
        let memory = Memory {
            status: zeroed(),
            operation: zeroed(),
            journal: zeroed(),
            mailboxes: std::array::from_fn(|at| {
                Mailbox::new(words(Mailbox::SIZE as usize * usize::from(at < 2)))
            }),
            slots: [words(SLOT), words(SLOT)],
            confirmation: zeroed(),
            dump: Some((zeroed(), words(RAM as usize))),
        };
        let progress = Progress {
            phase: Phase::Running.number(),
            ..Progress::default()
        };
        let model = Model {
            operation: memory.operation,
            progress,
            now: 0,
            requests: Vec::new(),
        };
        let health: &mut Health = zeroed();
        health.count = 1;
        let wording = Wording {
            table: health,
            symbol: &|_| None,
        };
        let steward = Steward::new(model, table, memory, wording).unwrap();
        Self { steward, memory }
    }

    fn call(
        &mut self,
        manager: usize,
        call: u64,
        argument: u64,
        data: &[u8],
    ) -> Result<Answer, Refusal> {
        let (mailbox, length) = (self.memory.mailboxes[manager].unwrap(), data.len() as u64);
        mailbox.data.write(0, data);
        mailbox.ask(Question {
            call,
            argument,
            length,
        });
        let mut answers = (0..2).filter_map(|_| {
            self.steward.wake();
            mailbox.answer()
        });
        answers.next().expect("no answer")
    }

    fn install(&mut self, payload: &[u8]) -> Result<Answer, Refusal> {
        let (header, body) = payload.split_at(HEADER_SIZE);
        self.call(0, Call::Begin.number(), 0, header)?;
        self.call(0, Call::Write.number(), HEADER_SIZE as u64, body)?;
        self.call(0, Call::Commit.number(), 0, &[])
    }

    /// The body in a slot.
    fn body(&self, slot: u8) -> [u8; 64] {
        let mut body = [0; 64];
        Data(self.memory.slots[usize::from(slot) - 1]).read(HEADER_SIZE, &mut body);
        body
    }
}

#[test]
fn even_the_signer_cannot_make_the_broker_load_outside_the_slot_or_the_ram() {
    let changes: [fn(&mut Claims); 6] = [
        |it| it.boot.segments[0].destination += 1,
        |it| it.boot.segments[0].destination = u64::MAX,
        |it| it.boot.segments[0].source += 1,
        |it| it.boot.segments[0].source = 0,
        |it| it.boot.segments[15].size = u64::MAX,
        |it| (it.length, it.boot.segments[0]) = (8, Segment::new_zeroed()),
    ];
    let mut rig = Rig::new([Rights::UPDATE; 2]);
    for change in changes {
        assert_eq!(rig.install(&payload(1, change)), Err(Refusal::Malformed));
    }
    assert_eq!(rig.install(&payload(1, |_| {})).map(|it| it.result), Ok(1));
}

#[test]
fn a_trial_keeps_its_slot_and_a_transfer_its_manager() {
    let (mut rig, next) = (Rig::new([Rights::UPDATE; 2]), payload(2, |_| {}));
    rig.install(&payload(1, |_| {})).unwrap();
    // Another version's word confirms nothing.
    rig.memory.confirmation.store(2, Relaxed);
    assert_eq!(rig.install(&next), Err(Refusal::OnTrial));
    rig.memory.confirmation.store(1, Relaxed);
    rig.call(0, Call::Begin.number(), 0, &next[..HEADER_SIZE])
        .unwrap();
    let mut write = |manager| {
        rig.call(
            manager,
            Call::Write.number(),
            HEADER_SIZE as u64,
            &next[HEADER_SIZE..],
        )
    };
    assert_eq!(
        [write(1).err(), write(0).err()],
        [Some(Refusal::NotBegun), None]
    );
    assert_eq!([rig.body(1), rig.body(2)], [[1; 64], [2; 64]]);
}

#[test]
fn a_manager_s_orders_reach_health_ten_times_a_second() {
    let mut rig = Rig::new([Rights::RESTART; 2]);
    (0..110).for_each(|_| _ = rig.call(0, Call::Restart.number(), 0, &[]).unwrap());
    assert_eq!(
        (rig.steward.world.requests.len(), rig.steward.world.now),
        (110, 10_000_000)
    );
}

/// Whatever the calls, health hears only what the rights allow, and a guest comes only from a whole payload.
#[test]
fn random_calls_keep_to_the_rights_and_spoil_no_slot() {
    let payloads = Vec::from_iter((1..=8).map(|version| payload(version, |_| {})));
    let mut trials = 0;
    for bits in 1..16 {
        let (rights, mut random) = (Rights(bits), Rng::with_seed(bits.into()));
        let (mut rig, mut chosen) = (Rig::new([rights; 2]), &payloads[0]);
        for _ in 0..250 {
            let (manager, call) = (
                random.usize(..8) / 7,
                [random.u64(..14), random.u64(7..10)][random.usize(..2)],
            );
            if call == Call::Begin.number() {
                chosen = &payloads[random.usize(..8)];
            }
            let (mut argument, mut data) = match Call::from_number(call) {
                Some(Call::Begin) => (0, chosen[..HEADER_SIZE].to_vec()),
                _ => (HEADER_SIZE as u64, chosen[HEADER_SIZE..].to_vec()),
            };
            match random.u8(..12) {
                0 => argument = random.u64(..) >> random.u32(..64),
                1 => data.resize(random.usize(..2 * SLOT), 0),
                2 => data[random.usize(..64)] ^= 1,
                _ => {}
            }
            let outcome = rig.call(manager, call, argument, &data);
            let lacks = Call::from_number(call).is_some_and(|it| !rights.has(it.needs()));
            assert_eq!(outcome == Err(Refusal::NoRight), lacks);
            if let (Some(Call::Commit), Ok(Answer { result, .. })) =
                (Call::from_number(call), outcome)
            {
                assert_eq!(
                    rig.body(rig.steward.world.progress.slot),
                    [result as u8; 64]
                );
                rig.memory.confirmation.store(result, Relaxed);
                trials += 1;
            }
            let Progress { good, slot, .. } = rig.steward.world.progress;
            for body in [good, slot]
                .into_iter()
                .filter(|&it| it != 0)
                .map(|it| rig.body(it))
            {
                assert!(body[0] != 0 && body == [body[0]; 64]);
            }
        }
        for request in &rig.steward.world.requests {
            assert!(match request {
                Request::Stop | Request::Start | Request::Restart => rights.has(Rights::RESTART),
                Request::Try | Request::Confirm => rights.has(Rights::UPDATE),
                Request::Count => rights.has(Rights::STATUS),
                Request::Hold => rights.has(Rights::DUMP),
                Request::Note => true,
            });
        }
    }
    assert!(trials >= 8, "{trials}");
}
