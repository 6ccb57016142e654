//! A long download through a ring of buffers. Pieces arrive in order, and all threads share the unpacking of each, so
//! the bus always has work queued and little is left to do when it ends.

use super::{Plan, direct};
use crate::status::{Error, Result};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const SLICES_IN_PIECE: usize = 32;

pub trait Bus {
    /// Starts a copy into the buffer at this place of the ring.
    fn fetch(&self, place: usize, plan: &Plan) -> Result;
    /// Waits for the last such copy.
    fn wait(&self, place: usize) -> Result;
}

pub struct Ring<'a, B> {
    bus: &'a B,
    pieces: &'a [Plan],
    places: Vec<Place>,
    next_slice: AtomicUsize,
    /// After one, threads go through their turns with no work, so that none is left waiting.
    failure: OnceLock<Error>,
}

/// Each count is of the pieces that have used this place, and reached that stage.
#[derive(Default)]
struct Place {
    buffer: usize,
    sent_for: AtomicUsize,
    arrived: AtomicUsize,
    slices_done: AtomicUsize,
}

/// Waking a thread that sleeps can take longer than a piece does to arrive, above all in a virtual machine.
fn wait_until_past(count: &AtomicUsize, lap: usize) {
    while count.load(Acquire) <= lap {
        std::thread::yield_now();
    }
}

impl<'a, B: Bus> Ring<'a, B> {
    /// Sends for the first pieces. There is at least one buffer, and each can hold any piece.
    pub fn start(bus: &'a B, pieces: &'a [Plan], buffers: impl Iterator<Item = usize>) -> Self {
        let places = buffers.map(|buffer| Place { buffer, ..Place::default() });
        let ring = Ring { bus, pieces, places: places.collect(), next_slice: 0.into(), failure: OnceLock::new() };
        (0..ring.places.len()).for_each(|piece| ring.send_for(piece));
        ring
    }

    /// Any number of threads may call this. The download is complete when all have returned.
    pub fn unpack(&self) -> Result {
        loop {
            let turn = self.next_slice.fetch_add(1, Relaxed);
            if turn / SLICES_IN_PIECE >= self.pieces.len() {
                return self.failure.get().cloned().map_or(Ok(()), Err);
            }
            self.unpack_slice(turn / SLICES_IN_PIECE, turn % SLICES_IN_PIECE);
        }
    }

    fn unpack_slice(&self, piece: usize, slice: usize) {
        let (lap, number) = (piece / self.places.len(), piece % self.places.len());
        let Place { buffer, sent_for, arrived, slices_done } = &self.places[number];
        if slice == 0 {
            wait_until_past(sent_for, lap);
            self.attempt(|| self.bus.wait(number));
            arrived.fetch_add(1, Release);
        }
        wait_until_past(arrived, lap);

        let share = self.pieces[piece].through(*buffer).1.part(slice, SLICES_IN_PIECE);
        if self.failure.get().is_none() && share.bytes() > 0 {
            direct::copy_past_cache(&share);
        }
        if slices_done.fetch_add(1, AcqRel) + 1 == (lap + 1) * SLICES_IN_PIECE {
            self.send_for(piece + self.places.len());
        }
    }

    fn send_for(&self, piece: usize) {
        let number = piece % self.places.len();
        if let Some(plan) = self.pieces.get(piece) {
            self.attempt(|| self.bus.fetch(number, &plan.through(self.places[number].buffer).0));
        }
        self.places[number].sent_for.fetch_add(1, Release);
    }

    fn attempt(&self, step: impl FnOnce() -> Result) {
        if self.failure.get().is_none() {
            _ = step().map_err(|error| self.failure.set(error));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lock;
    use crate::transfer::Layout;
    use std::sync::Mutex;

    const PIECE: usize = 256 << 10;

    /// Copies as late as it may, and fails at the given wait.
    struct LazyBus {
        pending: [Mutex<Option<Plan>>; 3],
        waits_left: AtomicUsize,
    }

    impl Bus for LazyBus {
        fn fetch(&self, place: usize, plan: &Plan) -> Result {
            assert!(lock(&self.pending[place]).replace(plan.clone()).is_none());
            Ok(())
        }

        fn wait(&self, place: usize) -> Result {
            direct::copy(&lock(&self.pending[place]).take().unwrap());
            if self.waits_left.fetch_sub(1, Relaxed) == 0 { Err(Error::ILLEGAL_STATE) } else { Ok(()) }
        }
    }

    /// Downloads rows into every byte of a table but its first 3 and the `gap` after each row.
    fn download(source: &[u8], width: usize, gap: usize, good_waits: usize) -> Result<Vec<u8>> {
        let rows = source.len() / width;
        let (mut target, mut buffers) = (vec![0u8; 3 + rows * (width + gap)], vec![0u8; 3 * PIECE]);
        let table = Layout::new(target.as_mut_ptr() as usize + 3, width, [(rows, (width + gap) as isize)]);
        let pieces =
            Plan::pair(&table, &Layout::contiguous(source.as_ptr() as usize, source.len())).unwrap().pieces(PIECE);
        let bus = LazyBus { pending: Default::default(), waits_left: good_waits.into() };
        let ring = Ring::start(&bus, &pieces, buffers.chunks_mut(PIECE).map(|buffer| buffer.as_mut_ptr() as usize));
        std::thread::scope(|scope| {
            [(); 5].map(|()| scope.spawn(|| ring.unpack())).map(|it| it.join().unwrap()).into_iter().collect::<Result>()
        })?;
        Ok(target)
    }

    #[test]
    fn every_row_arrives_and_nothing_beside_it_changes() {
        for (width, rows, gap) in [(2_000_003, 1, 0), (9001, 211, 5), (270_001, 5, 1), (24, 50_000, 8), (100, 1, 0)] {
            let source: Vec<_> = (0..width * rows).map(|index| (index % 251 + 1) as u8).collect();
            let rows = source.chunks(width).flat_map(|row| row.iter().copied().chain(vec![0; gap]));
            let expected: Vec<_> = [0; 3].into_iter().chain(rows).collect();
            assert!(download(&source, width, gap, usize::MAX).unwrap() == expected, "rows of {width}");
        }
    }

    #[test]
    fn a_failure_ends_all_threads_and_is_reported() {
        assert_eq!(download(&vec![1; 20 * PIECE], PIECE, 0, 7).err(), Some(Error::ILLEGAL_STATE));
    }
}
