//! Times round trips to two `echo` PDs: calls on channel 0, then notifications on channel 1.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_runtime::{Channel, ChannelSet, Handler, Message, protection_domain, time};
use septum_test_puppet::say;

const SERVER: Channel = Channel::new(0);
const PEER: Channel = Channel::new(1);
const ROUNDS: u64 = 1000;

struct Stopwatch {
    started: u64,
    rounds: u64,
}

fn init() -> Stopwatch {
    let started = time::now();
    for round in 0..ROUNDS {
        assert!(SERVER.pp_call(Message::new(0, &[round])).words[0] == round);
    }
    say!("call {}", (time::now() - started) / ROUNDS);
    let started = time::now();
    PEER.notify();
    Stopwatch { started, rounds: 0 }
}

impl Handler for Stopwatch {
    fn notified(&mut self, _channels: ChannelSet) {
        self.rounds += 1;
        if self.rounds < ROUNDS {
            PEER.notify();
        } else {
            say!("notification {}", (time::now() - self.started) / ROUNDS);
        }
    }
}

protection_domain!(init);
