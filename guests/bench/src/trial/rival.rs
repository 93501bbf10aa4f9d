//! The partition that attacks the meters, and hogs their memory.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::time::Duration;

use septum_guest::tree::Tree;
use septum_guest::{Controller, interrupt, println, timer};

use super::{Link, ballast, order, sweep};
use crate::arch::{self, silicon};
use crate::{URGENT, idle, next_interrupt};

/// Less than any partition's RAM.
const STRIDE: usize = 4 << 20;
/// What it reads between two looks at its order.
const BITE: usize = 4096;

/// `ram` is the board's. Sweeping `cache` bytes empties the caches.
pub fn rival(tree: Tree, controller: Controller, cache: usize, ram: Range<usize>) -> ! {
    println!("trial begins");
    arch::prepare_to_give_way(controller);
    for link in Link::all(tree) {
        controller.enable(link.bell.line, URGENT);
        link.bell.ring();
        while link.order() != order::FINISH {
            controller.end(next_interrupt(controller));
            if link.order() == order::ATTACK {
                attack(tree, controller, link, ram.clone());
            }
            if link.order() != order::FINISH {
                link.bell.ring();
            }
            hog(controller, link, ballast(tree), cache);
        }
        controller.disable(link.bell.line);
    }
    // The console may still have a meter's text.
    timer::stop();
    controller.enable(timer::LINE, URGENT);
    crate::sleep(controller, Duration::from_millis(500));
    println!("trial ends");
    idle()
}

/// Stores all over the board's RAM, and interrupts every other core.
fn attack(tree: Tree, controller: Controller, link: Link, ram: Range<usize>) {
    static OWN: AtomicU64 = AtomicU64::new(0);
    let is_given = |address: &usize| {
        let mut ranges = tree
            .nodes()
            .flat_map(|node| (0..).map_while(move |at| node.range(at)));
        ranges.any(|(base, size)| address.wrapping_sub(base) < size)
    };
    let foreign = ram.step_by(STRIDE).filter(|address| !is_given(address));
    // SAFETY: none of them is this guest's memory, and nothing else uses the last.
    let (tries, hits, own) = unsafe {
        let count =
            |(tries, hits), address| (tries + 1, hits + u32::from(silicon::try_store(address)));
        let (tries, hits) = foreign.fold((0, 0), count);
        (tries, hits, silicon::try_store(OWN.as_ptr() as usize))
    };
    silicon::interrupt_others(controller);
    println!("trial {} foreign_stores_tried {tries}", link.name);
    println!("trial {} foreign_stores_made {hits}", link.name);
    println!("trial {} own_stores_refused {}", link.name, u32::from(!own));
}

/// Reads `size` bytes over and over, for as long as that is its order.
fn hog(controller: Controller, link: Link, start: usize, size: usize) {
    let answer = || {
        if let Some(interrupt) = controller.acknowledge() {
            controller.end(interrupt);
            link.bell.ring();
        }
    };
    let bites = (start..start + size).step_by(BITE).cycle();
    for bite in bites.take_while(|_| link.order() == order::HOG) {
        interrupt::with_handler(answer, || {
            sweep(bite, BITE);
            arch::give_way();
        });
    }
}
