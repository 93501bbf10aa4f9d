//! Random systems. Whichever the tool accepts must pass its audit.

use fastrand::Rng;
use septum_tests::{Platform, on_platforms};

use super::septum;

struct Maker {
    random: Rng,
    platform: Platform,
    /// The board's devices that nobody has yet.
    devices: Vec<&'static str>,
}

impl Maker {
    /// `text` once in so many times.
    fn maybe(&mut self, times: u32, text: &str) -> String {
        if self.random.u32(..times) == 0 {
            format!(" {text}")
        } else {
            String::new()
        }
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn partition(&mut self, index: usize, cpus: &str, count: usize) -> String {
        let is_riscv = self.platform.is_riscv();
        let delivery = self.pick(if is_riscv {
            &["checked", "direct"]
        } else {
            &["checked", "checked", "fast", "fast", "direct"]
        });
        let memory = self.pick(&["16MiB", "16MiB", "32MiB", "18MiB", "0x1003000"]);
        let mut attributes = String::new();
        for it in [
            r#"critical="true""#,
            r#"watchdog="1s""#,
            r#"dump="true""#,
            r#"pmu="true""#,
            r#"clear="false""#,
        ] {
            attributes += &self.maybe(6, it);
        }
        let mut children = self.maybe(
            5,
            &format!(
                r#"<manages partition="p{}" may="status restart"/>"#,
                (index + 1) % count
            ),
        );
        if is_riscv {
            children += &self.maybe(5, r#"<firmware path="builtin:rustsbi"/>"#);
        } else {
            attributes += &self.maybe(10, &format!(r#"colors="{}-{}""#, 3 * index, 3 * index + 2));
            attributes += &self.maybe(8, r#"bandwidth="20000/1ms""#);
            children += &self.maybe(8, r#"<ram base="0x100000000" size="4MiB"/>"#);
        }
        while self.random.u32(..3) == 0
            && let Some(name) = self.devices.pop()
        {
            children += &format!(
                r#"<device name="{name}"{}/>"#,
                self.maybe(4, r#"attachable="true""#)
            );
        }
        format!(
            r#"<partition name="p{index}" cpus="{cpus}" memory="{memory}" delivery="{delivery}"{attributes}><kernel path="builtin:control-loop"/>{children}</partition>"#
        )
    }

    fn members(&mut self, count: usize, options: &[&str]) -> String {
        let first = self.random.usize(..count);
        let member = |index| {
            let options = String::from_iter(options.iter().map(|it| self.maybe(4, it)));
            format!(r#"<member partition="p{index}"{options}/>"#)
        };
        (0..count)
            .cycle()
            .skip(first)
            .take(count.min(2 + first % 2))
            .map(member)
            .collect()
    }

    fn system(&mut self) -> String {
        let layouts: [&[&str]; 6] = [
            &["0"],
            &["0", "1"],
            &["0-1", "2"],
            &["2", "0", "1"],
            &["1", "1"],
            &["0", "2", "2"],
        ];
        let layout = layouts[self.random.usize(..layouts.len())];
        let count = layout.len();
        let mut parts =
            Vec::from_iter((0..count).map(|index| self.partition(index, layout[index], count)));
        if let [.., one, other] = layout
            && one == other
        {
            let window = |index| format!(r#"<window partition="p{index}" duration="400us"/>"#);
            let background = self.maybe(2, &format!(r#"background="p{}""#, count - 1));
            let core = self.platform.core(one.parse().unwrap());
            parts.push(format!(
                r#"<schedule cpu="{core}" period="1ms"{background}>{}{}</schedule>"#,
                window(count - 2),
                window(count - 1)
            ));
        }
        for number in 0..self.random.usize(..count) {
            let members = self.members(
                count,
                &[r#"perms="r""#, r#"notify="false""#, r#"interval="1ms""#],
            );
            let size = self.pick(&["4KiB", "64KiB", "2MiB"]);
            parts.push(format!(
                r#"<shared_memory name="m{number}" size="{size}">{members}</shared_memory>"#
            ));
        }
        for (kind, attributes) in [("network", ""), ("vsock", ""), ("disk", r#"size="1MiB""#)] {
            let members = self.members(if kind == "disk" { 1 } else { count }, &[]);
            parts.push(self.maybe(
                8,
                &format!(r#"<{kind} name="{kind}" {attributes}>{members}</{kind}>"#),
            ));
        }
        parts.join("\n")
    }
}

fn audit(platform: Platform, seeds: std::ops::Range<u64>) {
    let mut passed = 0;
    for seed in seeds.clone() {
        let mut devices = match platform.board {
            "icicle" => vec!["uart2", "uart3", "eth0", "mmc0"],
            "zcu102" => vec!["rtc0", "ttc1", "gpio0", "dma0"],
            _ => vec!["rtc0", "edu0", "edu1", "nvme0"],
        };
        let mut random = Rng::with_seed(seed);
        random.shuffle(&mut devices);
        let body = Maker {
            random,
            platform,
            devices,
        }
        .system();
        let project = platform.project(&body);
        match septum(platform, &["audit"], &project.path("system.xml"), None) {
            Ok(_) => passed += 1,
            Err(text) => assert!(
                !text.contains("fails its audit"),
                "seed {seed}:\n{body}\n{text}"
            ),
        }
    }
    println!("{passed} of {seeds:?} were built and audited");
    assert!(
        passed * 8 >= seeds.count(),
        "the tool has refused all but {passed}"
    );
}

fn random_systems_pass(platform: Platform) {
    audit(platform, 0..24);
}

on_platforms!([gicv2, gicv3, zcu102, riscv, aia, icicle, sel4]: random_systems_pass);

#[test]
#[ignore = "`make soak` runs it"]
fn thousands_of_random_systems_pass() {
    let platforms = [
        Platform::GICV2,
        Platform::GICV3,
        Platform::ZCU102,
        Platform::PORTABLE,
        Platform::RISCV,
        Platform::AIA,
        Platform::ICICLE,
    ];
    std::thread::scope(|scope| {
        for (first, platform) in (24..).step_by(1000).zip(platforms) {
            scope.spawn(move || audit(platform, first..first + 1000));
        }
    });
}
