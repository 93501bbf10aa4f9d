//! The steps of a script. Numbers are decimal, or hexadecimal after `0x`.
//!
//! | Step | Does |
//! |---|---|
//! | `say WORD` | prints the word |
//! | `debug WORD` | takes the `debug` configuration's labels, and prints through the kernel |
//! | `notify ID`, `defer ID`, `ack ID` | notifies now, or with the next wait; acknowledges an interrupt |
//! | `pester ID` | notifies for ever |
//! | `call ID LABEL COUNT` | calls with that many words, and prints the reply |
//! | `stop ID`, `resume ID`, `restart ID` | does that to a child |
//! | `skip ID` | lets a child go on after the instruction where it stopped |
//! | `answer` | replies to the fault in hand |
//! | `load ADDRESS`, `store ADDRESS VALUE`, `jump ADDRESS` | makes that access, of 32 bits |
//! | `undefined`, `syscall NUMBER`, `firmware FUNCTION` | traps; makes a system call; makes an SMC |
//! | `wait ID`, `broker-wait ID` | notifies and waits, with seL4's call or with the one that can also interrupt a guest |
//! | `bare-wait`, `poll` | on Arm, makes `seL4_Wait` or `seL4_Poll`, and prints the badge |
//! | `count ADDRESS` | counts there for ever |
//! | `moving ADDRESS`, `still ADDRESS` | waits for that count to change; prints whether it stays |
//! | `alarm MICROSECONDS` | sets the physical timer |
//! | `turns` | spins, and prints how long and how often it runs, in microseconds |
//! | `set-fpu SEED`, `check-fpu SEED` | fills the FPU's registers; prints how many are still so |
//! | `hypervisor-load ADDRESS TO`, `user-csr NUMBER TO` | on RISC-V, stores what `hlv.w` loads; stores `fcsr` or `jvt` |
//! | `variables` | prints `variable_0` to `variable_3` |

use septum_protocols::config::Kernel;
use septum_protocols::sel4::{Labels, context};
use septum_runtime::memory::Register;
use septum_runtime::{Channel, Child, Wait, call_firmware, configure, debug_println, time};
use septum_test_puppet::say;

use crate::{Puppet, intact, machine, pattern};

/// How long a count must stay the same to be still, in microseconds.
const STILL: u64 = 50_000;
/// A longer time between two looks at the clock means that the PD did not run.
const GAP: u64 = 20;

impl Puppet {
    pub(crate) fn act(&mut self, step: &str) {
        let mut words = step.split_whitespace();
        let [verb, words @ ..] = [(); 4].map(|()| words.next().unwrap_or_default());
        let [a, b, c] = words.map(|word| match word.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).unwrap_or(0),
            None => word.parse().unwrap_or(0),
        });
        let (channel, child) = (Channel::new(a as usize), Child::new(a as usize));
        match verb {
            "" => {}
            "say" => say!("{}", words[0]),
            "debug" => {
                configure(Kernel {
                    labels: Labels::DEBUG,
                    extensions: 0,
                });
                debug_println!("<kernel> {}", words[0]);
            }
            "notify" => channel.notify(),
            "pester" => loop {
                channel.notify();
            },
            "defer" => self.deferred = Some(channel),
            "ack" => channel.irq_ack(),
            "call" => {
                let reply = channel.pp_call(pattern(b, c as usize));
                say!("reply, label {}, {} words", reply.label(), intact(reply));
            }
            "stop" => child.stop(),
            "resume" => child.resume(),
            // Its children are puppets too, so they start where it does.
            "restart" => child.restart(crate::_start as *const () as u64),
            "skip" => {
                let mut registers = [0; context::WORDS];
                child.read_registers(&mut registers);
                registers[context::PC] += machine::length(registers[context::PC]);
                child.write_registers(&registers, true);
            }
            "answer" => self.answer = true,
            "load" => say!("loaded {:#x}", Register::at(a).read()),
            "store" => Register::at(a).write(b as u32),
            "jump" => machine::jump(a),
            "undefined" => machine::undefined(),
            "syscall" => machine::unknown_call(a),
            "firmware" => say!("firmware {:#x}", call_firmware([a, 0, 0, 0, 0, 0, 0, 0])),
            "wait" | "broker-wait" => {
                let mut wait = Wait::default();
                wait.notify(channel);
                wait.finish(verb == "broker-wait");
            }
            #[cfg(target_arch = "aarch64")]
            "bare-wait" | "poll" => say!("badge {:#x}", machine::wait(verb == "bare-wait")),
            "count" => loop {
                Register::at(a).write(Register::at(a).read().wrapping_add(1));
            },
            "moving" => {
                let first = Register::at(a).read();
                while Register::at(a).read() == first {}
                say!("moving");
            }
            "still" => {
                let (first, end) = (Register::at(a).read(), time::now() + time::ticks(STILL));
                while time::now() < end {}
                say!("still {}", Register::at(a).read() == first);
            }
            "alarm" => time::set_alarm(time::now() + time::ticks(a)),
            "turns" => turns(),
            "set-fpu" => machine::set_fpu(a),
            "check-fpu" => say!("fpu {} of 33", machine::check_fpu(a)),
            #[cfg(target_arch = "riscv64")]
            "hypervisor-load" => Register::at(b).write(machine::hypervisor_load(a)),
            #[cfg(target_arch = "riscv64")]
            "user-csr" => Register::at(b).write(machine::user_csr(a) as u32),
            "variables" => say!("variables {:x?}", machine::variables()),
            _ => say!("unknown step {step}"),
        }
    }
}

/// Spins until the PD loses its core. Returns when that was, and when it came back.
fn next_gap() -> (u64, u64) {
    let (gap, mut last) = (time::ticks(GAP), time::now());
    loop {
        let now = time::now();
        if now - last > gap {
            return (last, now);
        }
        last = now;
    }
}

fn turns() {
    const TURNS: u64 = 8;
    // The first turn began before this step.
    let (_, first) = next_gap();
    let (mut began, mut ran) = (first, 0);
    for _ in 0..TURNS {
        let (ended, next) = next_gap();
        ran += ended - began;
        began = next;
    }
    let mean = |ticks| ticks * 1000 / time::ticks(1000) / TURNS;
    say!("runs {} every {}", mean(ran), mean(began - first));
}
