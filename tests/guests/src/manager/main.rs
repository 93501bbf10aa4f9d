//! A manager that acts out its command line: steps separated by `;`, each with a partition's name and a
//! number. Its initrd holds payloads, each after its length and padded to a multiple of 8.
//!
//! | Step | Does |
//! |---|---|
//! | `status`, `log`, `stop`, `start`, `restart` | makes that call, and prints the outcome |
//! | `install N` | hands payload `N` over, and prints how its trial ends |
//! | `faults N` | waits until the partition has had so many |
//! | `dump` | prints the dump's number, and the size of its core file |
//! | `sleep MILLISECONDS` | sleeps |
//! | `attack TRIES` | see [`hostile`] |
//! | `marathon COUNT` | see [`marathon`] |

#![no_std]
#![no_main]

mod hostile;
mod marathon;
mod rig;

use core::time::Duration;

use septum_guest::management::{Phase, Refusal};
use septum_guest::tree::Tree;
use septum_guest::{console, println};

use crate::rig::Rig;

fn text(piece: &[u8]) {
    (piece.iter()).for_each(|&byte| console::print(format_args!("{}", char::from(byte))));
}

fn act(rig: &Rig, verb: &str, name: &str, number: u64) -> Result<(), Refusal> {
    let mut client = rig.client(name);
    match verb {
        "status" => {
            let status = client.status(text)?;
            let (faults, dumps, recorded) = (status.faults, status.dumps, status.recorded);
            println!("{name}: faults {faults}, dumps {dumps}, recorded {recorded}");
        }
        "log" => _ = client.log(0, text)?,
        "stop" => client.stop()?,
        "start" => client.start()?,
        "restart" => client.restart()?,
        "install" => _ = client.update(rig.payload(number))?,
        "faults" => {
            while client.status(|_| {})?.faults < number {
                rig.sleep(Duration::from_millis(5));
            }
        }
        "dump" => {
            let (dump, mut size) = (client.dump()?, 0);
            client.core_file(&dump, &mut [0; 0x4000], |bytes| {
                size += bytes.len();
                Ok::<_, Refusal>(())
            })?;
            println!("{name}: dump {} has {size} bytes", dump.number);
        }
        "sleep" => rig.sleep(Duration::from_millis(number)),
        "attack" => hostile::attack(rig, name, number),
        "marathon" => marathon::run(rig, name, number),
        _ => panic!("unknown step: {verb}"),
    }
    if matches!(verb, "status" | "stop" | "start" | "restart" | "install") {
        let standing = rig.settled(&mut client);
        let (phase, version, starts): (Phase, _, _) =
            (standing.phase(), standing.version, standing.starts);
        println!("{verb} {name}: {phase:?}, version {version}, starts {starts}");
    }
    Ok(())
}

fn main(tree: Tree) {
    let rig = Rig::new(tree);
    for step in tree.arguments().split(';') {
        let mut words = step.split_whitespace();
        let [verb, name, number] = core::array::from_fn(|_| words.next().unwrap_or_default());
        if let Err(refusal) = act(&rig, verb, name, number.parse().unwrap_or(0)) {
            println!("{verb} {name}: refused: {refusal}");
        }
    }
    println!("done");
}

septum_guest::entry!(main);
