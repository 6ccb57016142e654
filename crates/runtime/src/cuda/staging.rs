//! Large copies of ordinary host memory. The bus reads only pinned memory, and the driver passes all else
//! through its own buffers on one thread. Here several threads work on some buffers while others are on the bus.

use super::Gpu;
use crate::device::{Device, Ends, Event, NO_TIMING, NON_BLOCKING, Object, Stream};
use crate::lock;
use crate::status::{Error, Result};
use crate::transfer::ring::{Bus, Ring};
use crate::transfer::{Plan, direct};
use kilnfort_abi::host::MemorySpace;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

const BUFFER_BYTES: usize = 4 << 20;
/// The driver takes so long over each piece that smaller ones leave the bus idle.
const SMALLEST_PIECE: usize = 1 << 20;
/// A shorter one may stay in the caches, where the program will want it.
const LONG_DOWNLOAD: usize = 64 << 20;
/// More would slow an upload, whose threads all call the driver.
const MAX_BUFFER_PAIRS: usize = 12;
/// What has just arrived is slow to read, so a long download needs this many to keep up with the bus.
const MAX_THREADS: usize = 16;
/// Pinning a thread's buffers takes as long as the driver's own copy of this much, so they are earned by traffic.
const BYTES_TO_EARN_A_THREAD: usize = 32 << 20;

/// A pinned buffer, a stream that copies it, and an event for when a shared stream has.
pub struct Slot {
    buffer: usize,
    stream: Stream,
    filled: Event,
}

#[derive(Default)]
pub struct Buffers {
    pub idle: Mutex<Vec<[Slot; 2]>>,
    /// The bytes of all large copies so far.
    traffic: AtomicUsize,
}

impl Buffers {
    /// A few threads serve a copy of megabytes best, since each takes time to start.
    fn threads_for(&self, bytes: usize) -> usize {
        static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, Into::into));
        let wanted = (bytes >> 21).min(4).max(bytes >> 24);
        if wanted < 2 {
            return 1;
        }
        let earned = (self.traffic.fetch_add(bytes, Relaxed) + bytes) / BYTES_TO_EARN_A_THREAD;
        wanted.min(earned).min(MAX_THREADS).min(*CORES)
    }
}

struct Downlink<'a> {
    gpu: &'a Gpu,
    pairs: &'a [[Slot; 2]],
    ends: Ends,
}

impl Bus for Downlink<'_> {
    fn fetch(&self, place: usize, plan: &Plan) -> Result {
        self.gpu.copy_with_engine(plan, self.ends, self.pairs[0][0].stream)?;
        self.gpu.record_event(self.pairs[place][0].filled, self.pairs[0][0].stream)
    }

    fn wait(&self, place: usize) -> Result {
        self.gpu.driver.synchronize_event(self.pairs[place][0].filled)
    }
}

impl Gpu {
    /// Copies after the work in `stream`, and has finished on return. The device's side must suit the copy engine.
    /// The result is absent, and nothing is done, if the driver's own way is as good or no memory can be pinned.
    pub(super) fn copy_through_buffers(&self, plan: &Plan, ends: Ends, stream: Stream) -> Option<Result> {
        let threads = self.buffers.threads_for(plan.bytes());
        if threads < 2 || self.shares_page_tables() || self.capture_status(stream) != Ok(0) {
            return None;
        }
        let own_slots = self.take_slots().ok()?;
        Some(match self.reach_end_of(stream) {
            Ok(()) if ends.target.is_none() && plan.bytes() >= LONG_DOWNLOAD => {
                self.download(plan, ends, own_slots, threads)
            }
            Ok(()) => self.copy_in_turns(plan, ends, own_slots, threads.min(MAX_BUFFER_PAIRS)),
            failure => {
                lock(&self.buffers.idle).push(own_slots);
                failure
            }
        })
    }

    /// Each thread has its own two buffers.
    fn copy_in_turns(&self, plan: &Plan, ends: Ends, own_slots: [Slot; 2], threads: usize) -> Result {
        let piece_bytes = (plan.bytes() / threads / 4).next_power_of_two().clamp(SMALLEST_PIECE, BUFFER_BYTES);
        let (pieces, next) = (plan.pieces(piece_bytes), AtomicUsize::new(0));
        let work = |slots: [Slot; 2]| {
            let copied = self.pump(std::iter::from_fn(|| pieces.get(next.fetch_add(1, Relaxed))), ends, &slots);
            let drained = slots.each_ref().map(|slot| self.driver.synchronize_stream(slot.stream));
            lock(&self.buffers.idle).push(slots);
            drained.into_iter().fold(copied, Result::and)
        };
        self.share_among(threads, || work(own_slots), || self.take_slots().map_or(Ok(()), work))
    }

    /// All the buffers form one ring, which one stream fills. A pair serves as one, since larger pieces cross faster.
    fn download(&self, plan: &Plan, ends: Ends, own_slots: [Slot; 2], threads: usize) -> Result {
        let others = (1..threads.min(MAX_BUFFER_PAIRS)).map_while(|_| self.take_slots().ok());
        let pairs: Vec<_> = [own_slots].into_iter().chain(others).collect();
        let mut pieces = plan.pieces(2 * BUFFER_BYTES);
        // The bus is idle while the last piece is unpacked, so that one is small.
        let last = pieces.pop();
        pieces.extend(last.iter().flat_map(|last| last.pieces(BUFFER_BYTES / 2)));
        let bus = Downlink { gpu: self, pairs: &pairs, ends: Ends { target: Some(MemorySpace::Pinned), ..ends } };
        let ring = Ring::start(&bus, &pieces, pairs.iter().map(|pair| pair[0].buffer));
        let unpacked = self.share_among(threads, || ring.unpack(), || ring.unpack());
        let drained = self.driver.synchronize_stream(pairs[0][0].stream);
        lock(&self.buffers.idle).extend(pairs);
        unpacked.and(drained)
    }

    /// A helper that cannot start leaves its share to the others.
    fn share_among(&self, threads: usize, own: impl FnOnce() -> Result, other: impl Fn() -> Result + Sync) -> Result {
        let help = || self.select().map_or(Ok(()), |()| other());
        std::thread::scope(|scope| {
            let start = |_| std::thread::Builder::new().name("kilnfort copy".into()).spawn_scoped(scope, help).ok();
            let helpers: Vec<_> = (1..threads).filter_map(start).collect();
            let own_share = own();
            let shares = helpers.into_iter().map(|helper| helper.join().unwrap_or(Err(Error::ILLEGAL_STATE)));
            shares.fold(own_share, Result::and)
        })
    }

    /// Unlike a wait for the stream, this also follows the work that the default stream ties to it.
    fn reach_end_of(&self, stream: Stream) -> Result {
        let event = self.create_event(NO_TIMING)?;
        let reached = self.record_event(event, stream).and_then(|()| self.driver.synchronize_event(event));
        reached.and(self.destroy(Object::Event(event)))
    }

    /// Takes turns with two slots, so that the bus works on one while the thread works on the other.
    fn pump<'p>(&self, mut pieces: impl Iterator<Item = &'p Plan>, ends: Ends, slots: &[Slot; 2]) -> Result {
        let pinned = Some(MemorySpace::Pinned);
        let mut arriving: [Option<Plan>; 2] = [None, None];
        for (turn, slot) in slots.iter().enumerate().cycle() {
            self.driver.synchronize_stream(slot.stream)?;
            if let Some(unpack) = arriving[turn].take() {
                direct::copy(&unpack);
            }
            match pieces.next().map(|piece| piece.through(slot.buffer)) {
                Some((pack, send)) if ends.source.is_none() => {
                    direct::copy(&pack);
                    self.copy_with_engine(&send, Ends { source: pinned, ..ends }, slot.stream)?;
                }
                Some((fetch, unpack)) => {
                    self.copy_with_engine(&fetch, Ends { target: pinned, ..ends }, slot.stream)?;
                    arriving[turn] = Some(unpack);
                }
                None if arriving.iter().all(Option::is_none) => break,
                None => {}
            }
        }
        Ok(())
    }

    /// The second buffer follows the first in memory.
    fn take_slots(&self) -> Result<[Slot; 2]> {
        if let Some(slots) = lock(&self.buffers.idle).pop() {
            return Ok(slots);
        }
        let start = self.allocate(MemorySpace::Pinned, 2 * BUFFER_BYTES)?;
        let slot = |buffer| -> Result<Slot> {
            Ok(Slot { buffer, stream: self.create_stream(NON_BLOCKING, 0)?, filled: self.create_event(NO_TIMING)? })
        };
        Ok([slot(start)?, slot(start + BUFFER_BYTES)?])
    }
}
