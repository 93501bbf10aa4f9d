//! Neighbours flood each way by which they could run code on a critical partition's core. It must
//! keep 99% of the work that it does beside neighbours that only compute.
//!
//! QEMU runs the cores in turn on one clock, so a core that sleeps gives the others more of it. The
//! victim is therefore also held against a yardstick: a guest that does the same work at the same
//! time, on a core that no flood is aimed at.

use septum_tests::{Platform, Session, on_platforms};

/// Each guest's place, and so its core. Where all are critical, the shared PDs are on the victim's.
const NAMES: [&str; 4] = ["victim", "yardstick", "left", "right"];
const CRITICAL: &str = r#"critical="true""#;
/// The number of intervals in a trial.
const INTERVALS: u64 = 5;

/// In milliseconds. A ring costs about four times as much on seL4, so it gets four times as long.
fn interval(platform: Platform) -> u64 {
    if platform.is_sel4() { 32 } else { 8 }
}

fn with_interval(platform: Platform) -> String {
    format!(r#"interval="{}ms""#, interval(platform))
}

/// One of the four guests.
#[derive(Clone, Default)]
struct Role {
    act: &'static str,
    attributes: String,
    children: &'static str,
}

fn role(act: &'static str, attributes: &str) -> Role {
    Role {
        act,
        attributes: attributes.into(),
        children: "",
    }
}

/// A system in which the rivals flood, or only compute.
struct Trial {
    platform: Platform,
    victim: Role,
    rivals: Vec<Role>,
    /// More elements, for the flood and for the calm.
    more: [String; 2],
    /// Whether the guests wait for each other before they start.
    meet: bool,
    milliseconds: u64,
}

/// What came of a flood.
struct Outcome {
    /// The share of its work that the victim has kept.
    kept: f64,
    session: Session,
}

impl Trial {
    fn new(platform: Platform, victim: Role, rivals: &[Role]) -> Self {
        Self {
            platform,
            victim,
            rivals: rivals.into(),
            more: Default::default(),
            meet: true,
            milliseconds: 40,
        }
    }

    fn with(self, elements: String) -> Self {
        Self {
            more: [elements.clone(), elements],
            ..self
        }
    }

    /// Makes it last for [`INTERVALS`].
    fn over_intervals(self) -> Self {
        Self {
            milliseconds: INTERVALS * interval(self.platform),
            ..self
        }
    }

    fn boot(&self, floods: bool) -> Session {
        let yardstick = role("work", CRITICAL);
        let roles: Vec<_> = [&self.victim, &yardstick]
            .into_iter()
            .chain(&self.rivals)
            .collect();
        let cast = if self.meet { roles.len() } else { 0 };
        let (mut body, mut members) = (self.more[usize::from(!floods)].clone(), String::new());
        for (place, (role, name)) in roles.into_iter().zip(NAMES).enumerate() {
            let Role {
                attributes,
                children,
                ..
            } = role;
            let act = if floods || place == 0 {
                role.act
            } else {
                "work"
            };
            body += &format!(
                r#"<partition name="{name}" cpus="{place}" memory="3MiB" {attributes}>
                     <kernel path="rival.elf" cmdline="{place} {cast} {} {act}"/>{children}
                   </partition>"#,
                self.milliseconds
            );
            members += &format!(r#"<member partition="{name}" notify="false"/>"#);
        }
        body += &format!(
            r#"<shared_memory name="stage" size="4KiB" cached="false">{members}</shared_memory>"#
        );
        let project = self.platform.project(&body);
        project.write("pester", "start: pester 0");
        project.write("count", "start: count 0x20000000");
        // With a timer this often, QEMU changes cores every few thousand instructions.
        let turns = [
            "--qemu-arg=-netdev",
            "--qemu-arg=hubport,id=floods,hubid=1",
            "--qemu-arg=-object",
            "--qemu-arg=filter-buffer,id=turns,netdev=floods,interval=10",
        ];
        project.boot(&[self.platform.virtual_time(), &turns].concat())
    }

    fn run(&self) -> Outcome {
        let work = |session: &mut Session| {
            ["victim", "yardstick"].map(|name| score(session, name).0 as f64)
        };
        let [calm, calm_yardstick] = work(&mut self.boot(false));
        let mut session = self.boot(true);
        let [flooded, yardstick] = work(&mut session);
        let kept = (flooded / calm).min(flooded / yardstick / (calm / calm_yardstick));
        println!("the victim keeps {:.2}%", 100.0 * kept);
        Outcome { kept, session }
    }

    /// Checks that the victim keeps its work, and that each rival made at least so many turns.
    #[track_caller]
    fn is_withstood(&self, turns: u64) -> Session {
        let Outcome { kept, mut session } = self.run();
        assert!(kept >= 0.99, "the victim keeps {kept} of its work");
        for name in &NAMES[2..][..self.rivals.len()] {
            assert!(
                score(&mut session, name).0 >= turns,
                "`{name}` did not flood"
            );
        }
        session
    }
}

/// The turns that a guest has made, and the rings that it has taken.
#[track_caller]
fn score(session: &mut Session, name: &str) -> (u64, u64) {
    let line = session.sentence_after(name, "turns ");
    let (turns, rings) = line.split_once(", rings ").expect("no rings");
    (turns.parse().unwrap(), rings.parse().unwrap())
}

/// The attributes of a critical partition, for each `delivery` that the platform has.
fn deliveries(platform: Platform) -> impl Iterator<Item = String> {
    let all: &[_] = match (platform.is_riscv(), platform.portable) {
        (true, _) => &["checked", "direct"],
        (_, true) => &["checked"],
        _ => &["checked", "fast", "direct"],
    };
    all.iter()
        .map(|name| format!(r#"{CRITICAL} delivery="{name}""#))
}

fn bell(members: &str) -> String {
    format!(r#"<shared_memory name="bell" size="4KiB">{members}</shared_memory>"#)
}

/// Two read-only members ring a victim, whose membership has these attributes.
fn rung(platform: Platform, victim: Role, member: &str) -> Trial {
    Trial::new(platform, victim, &[role("ring", ""), role("work", "")]).with(bell(&format!(
        r#"<member partition="victim" {member}/><member partition="left" perms="r"/>"#
    )))
}

fn a_disabled_doorbell_costs_nothing(platform: Platform) {
    for attributes in deliveries(platform) {
        let mut session = rung(platform, role("work", &attributes), "").is_withstood(500);
        session.see("[septum] victim: recorded 0,");
    }
}

fn a_pending_doorbell_costs_nothing(platform: Platform) {
    for attributes in deliveries(platform) {
        let mut session = rung(platform, role("ignore", &attributes), "").is_withstood(500);
        assert_eq!(score(&mut session, "victim").1, 1);
    }
}

fn an_interval_bounds_a_doorbell_that_is_taken(platform: Platform) {
    for attributes in deliveries(platform) {
        let trial = rung(
            platform,
            role("take", &attributes),
            &with_interval(platform),
        )
        .over_intervals();
        assert_eq!(score(&mut trial.is_withstood(500), "victim").1, INTERVALS);
    }
}

/// This is what `check` warns of. It also shows that these trials can tell.
fn without_an_interval_a_doorbell_that_is_taken_is_not_bounded(platform: Platform) {
    let mut outcome = rung(platform, role("take", CRITICAL), "").run();
    assert!(outcome.kept < 0.9, "the victim keeps {}", outcome.kept);
    assert!(score(&mut outcome.session, "victim").1 > 100);
}

/// Health keeps the intervals' time, and runs on the victim's core.
fn others_intervals_cost_healths_core_little(platform: Platform) {
    let members =
        r#"<member partition="left" interval="1us"/><member partition="right" interval="50us"/>"#;
    let rivals = [role("ring", CRITICAL), role("ring", CRITICAL)];
    let trial = Trial::new(platform, role("work", CRITICAL), &rivals).with(bell(members));
    assert!(score(&mut trial.is_withstood(500), "right").1 >= 5);
}

/// A puppet on the last core, which is a member of `bell` and acts out the file `script`.
fn ringing_pd(platform: Platform, script: &str, member: &str) -> String {
    format!(
        r#"<memory_region name="script" size="0x1000" prefill_path="{script}"/>
           <protection_domain name="pd" cpu="{}" priority="1">
             <program_image path="puppet.elf"/><map mr="script" vaddr="0x1000_0000" perms="r"/>
           </protection_domain>"#,
        platform.core(3)
    ) + &bell(&format!(
        r#"<member pd="pd" id="0" vaddr="0x2000_0000"/><member partition="victim" {member}/>"#
    ))
}

fn a_plain_pd_that_rings_is_bounded_too(platform: Platform) {
    let attributes = deliveries(platform).last().unwrap();
    for (act, member, rings) in [
        ("ignore", String::new(), 1),
        ("take", with_interval(platform), INTERVALS),
    ] {
        let trial = Trial {
            more: ["pester", "count"].map(|script| ringing_pd(platform, script, &member)),
            ..Trial::new(platform, role(act, &attributes), &[role("work", "")])
        };
        let taken = score(&mut trial.over_intervals().is_withstood(0), "victim").1;
        // The PD rings from before the start, so the first and last may both fall inside the time.
        assert!((rings..=rings + 1).contains(&taken), "{taken} rings");
    }
}

/// The PD answers each ring with one of its own.
fn an_interval_bounds_a_plain_pd_on_the_victims_core(platform: Platform) {
    let pd = format!(
        r#"<protection_domain name="pd" cpu="{}" priority="1"><program_image path="echo.elf"/></protection_domain>"#,
        platform.core(0)
    );
    let members = format!(
        r#"<member pd="pd" id="0" vaddr="0x2000_0000" {}/><member partition="left"/>"#,
        with_interval(platform)
    );
    let trial = Trial::new(
        platform,
        role("work", CRITICAL),
        &[role("ring", ""), role("work", "")],
    );
    let mut session = trial
        .with(pd + &bell(&members))
        .over_intervals()
        .is_withstood(500);
    assert_eq!(score(&mut session, "left").1, INTERVALS);
}

/// A trial in which the shared PDs have nowhere to run but the victim's core.
fn hosting(platform: Platform, left: Role, right: &'static str) -> Trial {
    let left = Role {
        attributes: format!("{CRITICAL} {}", left.attributes),
        ..left
    };
    Trial::new(
        platform,
        role("work", CRITICAL),
        &[left, role(right, CRITICAL)],
    )
}

fn printing_is_bounded(platform: Platform) {
    hosting(platform, role("print", ""), "feed").is_withstood(5);
}

fn a_vmm_that_pesters_the_console_is_bounded(platform: Platform) {
    let left = Role {
        children: r#"<vmm path="hostile-vmm.elf"/>"#,
        ..role("pester", "")
    };
    hosting(platform, left, "work").is_withstood(5);
}

/// The console is on the core of a VMM that keeps its broker busy. If that held the victim's text
/// back, it would come only once health had stopped the VMM for stalling, which fails the run.
fn its_host_cannot_starve_the_console(platform: Platform) {
    let left = Role {
        children: r#"<vmm path="hostile-vmm.elf"/>"#,
        ..role("besiege", "")
    };
    let trial = Trial::new(platform, role("print", CRITICAL), &[left, role("work", "")]);
    let mut session = trial.boot(true);
    assert_ne!(score(&mut session, "victim").0, 0);
    session.console('x');
    session.finish(0);
}

fn restarting_is_bounded(platform: Platform) {
    let mut session = hosting(platform, role("reset", ""), "work")
        .over_intervals()
        .is_withstood(0);
    session.see("[septum] left: restarting in 20 ms");
}

/// Where `WFI` traps, health wakes idle vCPUs.
fn napping_is_bounded(platform: Platform) {
    hosting(platform, role("nap", ""), "nap").is_withstood(20);
}

fn attaching_is_bounded(platform: Platform) {
    let left = Role {
        children: r#"<device name="edu0" attachable="true"/>"#,
        ..role("attach", "")
    };
    hosting(platform, left, "work").is_withstood(1);
}

/// The victim and its rivals all take the lock of the GIC's triggers, and the rivals that of a
/// `direct` guest too.
fn the_kernels_locks_are_bounded(platform: Platform) {
    let left = Role {
        children: r#"<device name="rtc0"/>"#,
        ..role("trigger", r#"delivery="direct""#)
    };
    let victim = role("work", &deliveries(platform).last().unwrap());
    Trial::new(platform, victim, &[left, role("call", "")]).is_withstood(20);
}

fn the_filler_keeps_off_critical_cores(platform: Platform) {
    let memory = |size| {
        format!(
            r#"<shared_memory name="large" size="{size}"><member partition="left"/></shared_memory>"#
        )
    };
    let trial = Trial {
        more: ["128MiB", "4KiB"].map(memory),
        meet: false,
        ..Trial::new(
            platform,
            role("work", CRITICAL),
            &[role("work", ""), role("work", "")],
        )
    };
    trial.is_withstood(0);
}

on_platforms!([gicv2, gicv3, sel4, riscv]: a_disabled_doorbell_costs_nothing);
on_platforms!([gicv2, gicv3, portable, sel4, icicle]:
    a_pending_doorbell_costs_nothing,
    an_interval_bounds_a_doorbell_that_is_taken,
);
on_platforms!([gicv3, sel4, riscv]:
    without_an_interval_a_doorbell_that_is_taken_is_not_bounded,
    a_plain_pd_that_rings_is_bounded_too,
    an_interval_bounds_a_plain_pd_on_the_victims_core,
    printing_is_bounded,
    restarting_is_bounded,
);
on_platforms!([gicv3, riscv]:
    others_intervals_cost_healths_core_little,
    the_filler_keeps_off_critical_cores,
);
on_platforms!([gicv3, sel4]: a_vmm_that_pesters_the_console_is_bounded);
on_platforms!([gicv3]: its_host_cannot_starve_the_console);
on_platforms!([portable]: napping_is_bounded);
on_platforms!([gicv2, gicv3]: attaching_is_bounded, the_kernels_locks_are_bounded);
