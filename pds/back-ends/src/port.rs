//! A back end's side of a window.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use septum_protocols::served::Member;
use septum_protocols::virtio::{MAX_QUEUES, Memory, Part, Posts, Replies};

/// What a back end does for its members, whose ports it gets in the order of the system file.
pub trait Service<M> {
    /// All of a member's requests are void: its device has been reset, or this back end has started.
    fn forget(&mut self, member: usize);
    /// A member may have posted something.
    fn serve(&mut self, ports: &mut [Port<M>], member: usize);
    /// Health has asked for a sign of life, as it does four times a second.
    fn tick(&mut self, _ports: &mut [Port<M>]) {}
    /// A driver has notified it.
    fn heard(&mut self, _ports: &mut [Port<M>]) {}
    /// By link: whether the driver is to be notified.
    fn take_news(&mut self) -> [bool; 2] {
        [false; 2]
    }
}

/// The window to one member's gate.
pub struct Port<M> {
    /// What the system file says of the member.
    pub member: Member,
    /// Whether this back end has been restarted.
    pub is_reborn: bool,
    /// Whether the gate is to be notified.
    pub has_news: bool,
    posts: &'static Posts,
    replies: &'static Replies,
    /// The slots of every queue.
    slots: M,
    /// The epoch at this back end's start, which is its last life's; and the one that it has begun.
    stale: Option<u32>,
    epoch: Option<u32>,
    taken: [u32; MAX_QUEUES],
}

impl<M: Memory> Port<M> {
    /// Asks the gate for a new epoch.
    pub fn new(member: Member, posts: &'static Posts, replies: &'static Replies, slots: M) -> Self {
        let stale = Some(replies.epoch.load(Relaxed));
        Self {
            member,
            is_reborn: replies.life.fetch_add(1, Release) != 0,
            has_news: true,
            posts,
            replies,
            slots,
            stale,
            epoch: None,
            taken: [0; MAX_QUEUES],
        }
    }

    /// Begins the gate's epoch if that is new, and says whether it was.
    pub fn catch_up(&mut self) -> bool {
        let epoch = self.posts.epoch.load(Acquire);
        if [self.epoch, self.stale].contains(&Some(epoch)) {
            return false;
        }
        (self.epoch, self.stale, self.taken) = (Some(epoch), None, [0; MAX_QUEUES]);
        for ring in &self.replies.rings {
            ring.written.store(0, Relaxed);
        }
        self.replies.epoch.store(epoch, Release);
        self.has_news = true;
        true
    }

    /// A queue's next post.
    pub fn peek(&self, queue: usize) -> Option<Part> {
        let (ring, at) = (&self.posts.rings[queue], self.taken[queue]);
        // A new epoch empties the ring just before it shows.
        let is_there = (ring.written.load(Acquire).wrapping_sub(at) as i32) > 0;
        (is_there && self.epoch == Some(self.posts.epoch.load(Acquire))).then(|| ring.get(at))
    }

    /// The same, and it is then this back end's to answer.
    pub fn take(&mut self, queue: usize) -> Option<Part> {
        let post = self.peek(queue)?;
        self.taken[queue] = self.taken[queue].wrapping_add(1);
        Some(post)
    }

    /// The bytes of a slot.
    pub fn slot(&self, queue: usize, slot: u16) -> M {
        let found = self.member.queues[queue].at(self.slots, slot.into());
        found.expect("the gate posts only slots that exist")
    }

    /// Answers a post.
    pub fn reply(&mut self, queue: usize, slot: u16, length: u32, is_last: bool) {
        self.replies.rings[queue].push(Part {
            slot,
            is_end: is_last.into(),
            length,
            ..Part::default()
        });
        self.has_news = true;
    }
}
