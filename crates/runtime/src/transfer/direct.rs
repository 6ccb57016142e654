//! Copies and fills that the calling thread does itself, in memory that it can reach.

use super::Plan;
use std::convert::Infallible;

/// The two sides must not overlap.
pub fn copy(plan: &Plan) {
    // A constant width turns the copy of each narrow row into one move.
    match plan.width {
        1 => for_each_row(plan, |target, source| copy_row(target, source, 1)),
        2 => for_each_row(plan, |target, source| copy_row(target, source, 2)),
        4 => for_each_row(plan, |target, source| copy_row(target, source, 4)),
        8 => for_each_row(plan, |target, source| copy_row(target, source, 8)),
        16 => for_each_row(plan, |target, source| copy_row(target, source, 16)),
        width => for_each_row(plan, |target, source| copy_row(target, source, width)),
    }
}

/// As [`copy`], for more than the caches hold. Its stores need not first read the lines that they fill.
#[cfg(target_arch = "x86_64")]
pub fn copy_past_cache(plan: &Plan) {
    use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
    const LINE: usize = 64;
    const QUARTERS: [usize; 4] = [0, 16, 32, 48];
    const PAGE: usize = 4096;
    /// The processor reads ahead only within a page, so several side by side keep more loads in flight.
    const STRETCH: usize = 4 * PAGE;
    if plan.width < 16 * LINE {
        return copy(plan);
    }
    for_each_row(plan, |target, source| {
        // SAFETY: each line lies within the row.
        let load = |line: usize| QUARTERS.map(|at| unsafe { _mm_loadu_si128((source + line + at) as *const _) });
        let store = |line: usize, values: [__m128i; 4]| {
            for (at, value) in QUARTERS.into_iter().zip(values) {
                // SAFETY: each line lies within the row, and is aligned in the target.
                unsafe { _mm_stream_si128((target + line + at) as *mut _, value) }
            }
        };
        let start = target.next_multiple_of(LINE) - target;
        let [stretches_end, lines_end] = [STRETCH, LINE].map(|unit| start + (plan.width - start) / unit * unit);
        copy_row(target, source, start);
        for stretch in (start..stretches_end).step_by(STRETCH) {
            for line in (stretch..stretch + PAGE).step_by(LINE) {
                // Loads go first, since one waits for any earlier store at the same place in another page.
                let lines: [_; STRETCH / PAGE] = std::array::from_fn(|page| load(line + page * PAGE));
                lines.into_iter().enumerate().for_each(|(page, values)| store(line + page * PAGE, values));
            }
        }
        (stretches_end..lines_end).step_by(LINE).for_each(|line| store(line, load(line)));
        copy_row(target + lines_end, source + lines_end, plan.width - lines_end);
    });
    // SAFETY: every x86-64 has this fence, which such stores need before anything reads their targets.
    unsafe { _mm_sfence() }
}

#[cfg(not(target_arch = "x86_64"))]
pub use copy as copy_past_cache;

/// The pattern's length divides 16, and the width of a row.
pub fn fill(plan: &Plan, pattern: &[u8]) {
    let line: [u8; 64] = std::array::from_fn(|index| pattern[index % pattern.len()]);
    let (whole, rest) = (plan.width / line.len(), plan.width % line.len());
    for_each_row(plan, |target, _| {
        (0..whole).for_each(|index| copy_row(target + index * line.len(), line.as_ptr() as usize, line.len()));
        copy_row(target + whole * line.len(), line.as_ptr() as usize, rest);
    });
}

#[inline(always)]
fn copy_row(target: usize, source: usize, bytes: usize) {
    // SAFETY: a plan's rows lie within the program's arrays or our temporaries, and do not overlap.
    unsafe { std::ptr::copy_nonoverlapping(source as *const u8, target as *mut u8, bytes) }
}

fn for_each_row(plan: &Plan, visit: impl Fn(usize, usize)) {
    let Some(inner) = plan.axes.first() else { return visit(plan.target, plan.source) };
    let Ok(()) = plan.for_each_piece(1, &mut |target, source| {
        for index in 0..inner.count {
            let (target, source) = inner.step(target, source, index);
            visit(target, source);
        }
        Ok::<(), Infallible>(())
    });
}
