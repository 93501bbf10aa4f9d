//! The least that a server can do: it returns each call and each notification.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use septum_runtime::{Channel, ChannelSet, Handler, Message, protection_domain};

struct Echo;

impl Handler for Echo {
    fn notified(&mut self, channels: ChannelSet) {
        channels.for_each(Channel::notify);
    }

    fn protected(&mut self, _channel: Channel, message: Message) -> Message {
        message
    }
}

fn init() -> Echo {
    Echo
}

protection_domain!(init);
