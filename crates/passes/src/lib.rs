//! Transformations that take the device IR to each target.

mod aliasing;
mod analysis;
mod builder;
mod checks;
mod contiguous;
mod dead_code;
mod early_loads;
mod faults;
mod gpu_math;
mod grid_barrier;
mod inline;
mod launch_values;
mod loops;
mod parts;
mod private_atomics;
mod promote_slots;
mod prune;
mod rejoin;
mod simplify;
mod temporaries;
mod threads;
mod tiles;
mod workspace;

use kilnfort_ir::{Module, Position, VerifyError, verify, verify_prepared};

/// Removes every *high* item, for `kilnfort-codegen`. Both targets' kernels get the same parameters,
/// scratch size and trip words, since they share one kernel record.
pub fn prepare(mut module: Module, options: Options) -> Prepared {
    check(&module, verify, "lowering");
    COMMON.iter().for_each(|pass| pass.run(&mut module, options));
    let finish = |mut module: Module, passes: &[Pass]| {
        passes.iter().for_each(|pass| pass.run(&mut module, options));
        check(&module, verify_prepared, "the last pass");
        module
    };
    Prepared { gpu: finish(module.clone(), GPU), cpu: finish(module, CPU) }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub optimize: bool,
    /// `-Kieee`: division and square root are correctly rounded everywhere.
    pub ieee: bool,
    pub fast_math: bool,
    /// `nofma`: no product fuses with a sum.
    pub unfused: bool,
    /// Runs every CPU kernel as the GPU does, with a fiber for each thread. This is the slow, general
    /// method, against which tests check the fast ones.
    pub force_fibers: bool,
    /// `-gpu=sanitize`: the CPU code tells the runtime of its accesses and barriers.
    pub sanitize: bool,
    /// `-gpu=autocompare`: the CPU code of loop kernels can run on copies of the device's memory.
    pub autocompare: bool,
    /// A function with more statements and expression nodes than this is cut into parts.
    pub longest_function: Option<usize>,
}

/// One module for each target, with the same kernels under the same names. Only the GPU's need have tiled forms.
pub struct Prepared {
    pub gpu: Module,
    pub cpu: Module,
}

impl Prepared {
    /// What the passes did that a user may want to know, each with the place of its kernel.
    pub fn remarks(&self) -> impl Iterator<Item = (Position, String)> {
        let functions = self.gpu.functions.values().chain(self.cpu.functions.values());
        let originals = functions.filter_map(|it| Some((it.position, it.kernel().filter(|it| it.tiling.is_none())?)));
        let mut all: Vec<_> =
            originals.flat_map(|(at, it)| it.remarks.iter().map(move |text| (at, text.clone()))).collect();
        all.sort_by(|(a, first), (b, second)| (a.file, a.line, first).cmp(&(b.file, b.line, second)));
        all.dedup();
        all.into_iter()
    }
}

/// Only these may change a kernel's parameters. A pass that changes a signature updates only the callers
/// that are reachable, so the others must have been pruned.
const COMMON: &[Pass] = &[
    Pass("inline", inline::run),
    Pass("prune", prune::run),
    Pass("simplify", simplify::run),
    Pass("prune", prune::run),
    Pass("settle-lanes", loops::settle_lanes),
    Pass("dead-parameters", dead_code::remove_parameters),
    // The workspace's size may depend on these. From here on parameters are only added.
    Pass("launch-values", launch_values::run),
    Pass("scratch", loops::add_scratch),
    Pass("workspace", workspace::run),
    Pass("private-atomics", private_atomics::run),
    Pass("temporaries", temporaries::run),
    Pass("name-culprits", checks::name_culprits),
    Pass("faults", faults::run),
    Pass("outline-grid-barriers", grid_barrier::outline),
    Pass("launch-values", launch_values::run),
    Pass("simplify", simplify::run),
    Pass("prune", prune::run),
    Pass("covering", loops::settle_covering),
    Pass("invariant-loads", aliasing::mark_invariant_loads),
];

const GPU: &[Pass] = &[
    Pass("gpu-math", gpu_math::run),
    Pass("early-loads", early_loads::run),
    Pass("tiles", tiles::add_forms),
    Pass("restrict-noalias", aliasing::restrict_noalias),
    Pass("loops-over-grid", loops::spread_over_grid),
    Pass("expand-grid-barriers", grid_barrier::expand),
    Pass("rejoin-lanes", rejoin::run),
    Pass("dead-code", dead_code::run),
    Pass("gpu-parts", parts::cut_for_gpu),
];

const CPU: &[Pass] = &[
    Pass("sanitize", checks::sanitize),
    Pass("whole-blocks", threads::run_whole_blocks),
    Pass("as-on-gpu", optimize_as_on_gpu),
    Pass("restrict-noalias", aliasing::restrict_noalias),
    Pass("loops-in-chunks", loops::split_into_chunks),
    Pass("contiguous", contiguous::run),
    Pass("yields", threads::insert_yields),
    Pass("loops-over-grid", loops::spread_over_grid),
    Pass("dead-code", dead_code::run),
    Pass("autocompare", checks::autocompare),
    Pass("cpu-parts", parts::cut_for_cpu),
];

/// Lets tests with no GPU run what the GPU's optimisations make.
fn optimize_as_on_gpu(module: &mut Module, options: Options) {
    if options.force_fibers {
        early_loads::run(module, options);
        tiles::add_forms(module, options);
    }
}

/// A name and a transformation.
pub struct Pass(&'static str, fn(&mut Module, Options));

impl Pass {
    pub fn named(name: &str) -> Option<&'static Pass> {
        [COMMON, GPU, CPU].into_iter().flatten().find(|pass| pass.0 == name)
    }

    pub fn run(&self, module: &mut Module, options: Options) {
        self.1(module, options);
        if cfg!(debug_assertions) {
            check(module, verify, self.0);
        }
    }
}

/// Broken IR is the compiler's own fault, and going on could emit wrong code.
fn check(module: &Module, verifier: fn(&Module) -> Result<(), VerifyError>, after: &str) {
    if let Err(error) = verifier(module) {
        panic!("invalid IR after {after}, {error}");
    }
}
