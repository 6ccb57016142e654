//! Random kernels must compute the same before and after the passes.

mod barriers;
mod gangs;
mod interpret;

use interpret::{Block2d, run_block};
use kilnfort_ir::{Module, parse};
use kilnfort_passes::{Options, Prepared, prepare};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestCaseResult, TestRunner};
use std::cell::Cell;

#[test]
fn cutting_at_barriers_keeps_the_results() {
    let cut = Cell::new(0);
    let cases = for_random_choices(1, |choices| {
        let shape = Block2d { width: barriers::WIDTH, height: barriers::HEIGHT, backwards: false };
        let text = barriers::module(choices);
        let (expected, Prepared { gpu, cpu }) = (run_block(&parse(&text).unwrap(), shape), prepared(&text));
        prop_assert_eq!(&run_block(&gpu, shape), &expected, "{}\nbecame{}", text, gpu);
        prop_assert_eq!(&run_block(&cpu, shape), &expected, "{}\nbecame{}", text, cpu);
        let has_barrier = |module: &Module| module.to_string().contains("barrier");
        cut.set(cut.get() + u32::from(has_barrier(&gpu) && !has_barrier(&cpu)));
        Ok(())
    });
    assert!(cut.get() > cases / 4, "only {} of {cases} kernels were cut at their barriers", cut.get());
}

#[test]
fn cutting_into_parts_keeps_the_results() {
    let cut = Cell::new(0);
    let cases = for_random_choices(2, |mut choices| {
        let shape = Block2d { width: barriers::WIDTH, height: barriers::HEIGHT, backwards: false };
        let (longest_function, force_fibers) = (Some(40 + choices.below(200)), choices.below(2) == 0);
        let options = Options { optimize: true, longest_function, force_fibers, ..Options::default() };
        let text = barriers::module(choices);
        let expected = run_block(&parse(&text).unwrap(), shape);
        let cpu = prepare(parse(&text).unwrap(), options).cpu;
        prop_assert_eq!(&run_block(&cpu, shape), &expected, "{}\nbecame{}", text, cpu);
        cut.set(cut.get() + u32::from(cpu.to_string().contains("part @")));
        Ok(())
    });
    assert!(cut.get() > cases / 4, "only {} of {cases} kernels were cut into parts", cut.get());
}

#[test]
fn a_gang_computes_what_one_thread_does() {
    for_random_choices(8, |choices| {
        let text = gangs::module(choices);
        let shape = Block2d { width: 35, height: 1, backwards: false };
        let expected = run_block(&prepared(&text.replace("parallel.gangs", "parallel")).cpu, shape);
        let Prepared { gpu, cpu } = prepared(&text);
        for (module, backwards) in [(&cpu, false), (&gpu, false), (&gpu, true)] {
            prop_assert_eq!(
                &run_block(module, Block2d { backwards, ..shape }),
                &expected,
                "{}\nbecame{}",
                text,
                module
            );
        }
        Ok(())
    });
}

fn prepared(text: &str) -> Prepared {
    prepare(parse(text).unwrap(), Options { optimize: true, ..Options::default() })
}

/// A costlier test runs fewer cases. Returns how many.
fn for_random_choices(cost: u32, test: impl Fn(Choices) -> TestCaseResult) -> u32 {
    let cases = Config::default().cases / cost;
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let bytes = prop::collection::vec(any::<u8>(), 400);
    if let Err(error) = TestRunner::new(config).run(&bytes, |bytes| test(Choices(bytes.iter()))) {
        panic!("{error}");
    }
    cases
}

/// Shrinking the bytes shrinks the kernel that they choose.
struct Choices<'a>(std::slice::Iter<'a, u8>);

impl Choices<'_> {
    fn below(&mut self, limit: usize) -> usize {
        usize::from(*self.0.next().unwrap_or(&0)) % limit
    }
}
