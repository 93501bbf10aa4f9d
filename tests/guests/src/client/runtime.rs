//! Scenarios with the card and the sockets of `guests/runtime`. A member's address ends in its number.

use core::time::Duration;

use septum_guest::tree::Tree;
use septum_guest::virtio::{Card, Closed, Socket, Sockets};
use septum_guest::{Controller, println};
use septum_test_guests::bench::{doze_until, sleep};

const MOMENT: Duration = Duration::from_micros(100);
/// Several times what any ring holds.
const FRAMES: usize = 300;
const STREAM: usize = 100_000;
const PORT: u32 = 7;

/// Asks QEMU's router for its address, again and again.
pub fn arp(tree: Tree, controller: Controller) {
    let (mut card, buffer) = (Card::find(tree).unwrap(), &mut [0; Card::BUFFER]);
    let mut request = [0; 42];
    request[..6].fill(0xff);
    request[6..12].copy_from_slice(&card.address);
    request[12..22].copy_from_slice(&[8, 6, 0, 1, 8, 0, 6, 4, 0, 1]);
    request[22..28].copy_from_slice(&card.address);
    request[28..].copy_from_slice(&[10, 0, 2, 15, 0, 0, 0, 0, 0, 0, 10, 0, 2, 2]);
    for _ in 0..FRAMES {
        let mut looks = 0u32..;
        doze_until(controller, MOMENT, || {
            if looks.next().is_some_and(|it| it.is_multiple_of(200)) {
                card.send(&request);
            }
            (card.receive(buffer)).is_some_and(|it| it[21] == 2 && it[28..32] == [10, 0, 2, 2])
        });
    }
}

fn send(card: &mut Card, controller: Controller, to: u8, number: usize) {
    let mut frame = [number as u8; 1000];
    frame[..6].copy_from_slice(&[2, 0, 0, 0, 0, to]);
    frame[6..12].copy_from_slice(&card.address);
    doze_until(controller, MOMENT, || card.send(&frame));
}

/// Waits for a frame from the member that counts.
fn join(tree: Tree, controller: Controller) -> Card {
    let mut card = Card::find(tree).unwrap();
    doze_until(controller, MOMENT, || {
        card.receive(&mut [0; Card::BUFFER]).is_some()
    });
    card
}

/// Sends to member 2 as fast as it can, and to member 3, which reads no more, until 2 has had enough.
pub fn flood(tree: Tree, controller: Controller) {
    let (mut card, buffer) = (join(tree, controller), &mut [0; Card::BUFFER]);
    for number in 0.. {
        send(&mut card, controller, 2, number);
        send(&mut card, controller, 3, number);
        if card.receive(buffer).is_some_and(|frame| frame[12] == 1) {
            return;
        }
    }
}

/// Sends numbered frames to member 2, more slowly than that reads.
pub fn talk(tree: Tree, controller: Controller) {
    let mut card = join(tree, controller);
    for number in 0..FRAMES {
        send(&mut card, controller, 2, number);
        sleep(controller, 20 * MOMENT);
    }
}

/// Reads slowly. It must get all of member 3's frames in order, whatever member 1 sends.
pub fn count(tree: Tree, controller: Controller) {
    let (mut card, buffer) = (Card::find(tree).unwrap(), &mut [0; Card::BUFFER]);
    let mut counts = [0; 4];
    doze_until(controller, 5 * MOMENT, || {
        if let Some((from, number)) = card.receive(buffer).map(|frame| (frame[11], frame[12])) {
            assert!(from == 1 || number == counts[3] as u8, "a frame is lost");
            counts[usize::from(from)] += 1;
        }
        // The flood starts first, and fills all that it can.
        match counts {
            [_, 0, ..] => send(&mut card, controller, 1, 0),
            [_, (50..), _, 0] => send(&mut card, controller, 3, 0),
            _ => {}
        }
        counts[3] == FRAMES
    });
    println!("the flood got {} through", counts[1]);
    send(&mut card, controller, 1, 1);
    sleep(controller, 100 * MOMENT);
}

fn pattern(at: usize) -> u8 {
    (at / 251 + at) as u8
}

fn exchange(bus: &mut Sockets, socket: &Socket, controller: Controller) -> Result<(), Closed> {
    let (mut sent, mut received) = (0, 0);
    while received < STREAM {
        let bytes: [u8; 777] = core::array::from_fn(|at| pattern(sent + at));
        sent += bus.send(socket, &bytes[..bytes.len().min(STREAM - sent)])?;
        let buffer = &mut [0; 500];
        let length = bus.receive(socket, buffer)?;
        assert!(
            (received..)
                .zip(&buffer[..length])
                .all(|(at, &it)| it == pattern(at))
        );
        received += length;
        if length == 0 {
            sleep(controller, MOMENT);
        }
    }
    Ok(())
}

/// Has context 4 echo a stream, and starts again if that breaks.
pub fn stream(tree: Tree, controller: Controller) {
    let mut bus = Sockets::find(tree).unwrap();
    for (context, port) in [(4, PORT + 1), (99, PORT)] {
        let socket = bus.connect(context, port).unwrap();
        doze_until(controller, MOMENT, || {
            bus.receive(&socket, &mut []).is_err()
        });
        bus.close(socket);
    }
    doze_until(controller, 10 * MOMENT, || {
        let socket = bus.connect(4, PORT).unwrap();
        let outcome = exchange(&mut bus, &socket, controller);
        bus.close(socket);
        outcome.is_ok()
    });
    sleep(controller, 100 * MOMENT);
}

/// Echoes connections, until one has had a whole stream.
pub fn echo(tree: Tree, controller: Controller) {
    let (mut bus, mut total) = (Sockets::find(tree).unwrap(), 0);
    assert!(bus.listen(PORT));
    while total < STREAM {
        let mut accepted = None;
        doze_until(controller, MOMENT, || {
            accepted = bus.accept(PORT);
            accepted.is_some()
        });
        let (socket, buffer) = (accepted.unwrap(), &mut [0; 1000]);
        let mut left = 0..0;
        total = 0;
        while let Ok(length) = match left.is_empty() {
            true => bus.receive(&socket, buffer).inspect(|&it| left = 0..it),
            false => (bus.send(&socket, &buffer[left.clone()])).inspect(|it| {
                (left.start, total) = (left.start + it, total + it);
            }),
        } {
            if length == 0 {
                sleep(controller, MOMENT);
            }
        }
        bus.close(socket);
    }
}
