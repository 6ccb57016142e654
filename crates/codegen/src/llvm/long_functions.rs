//! Bounds LLVM's effort on long functions. Several of its passes take time that grows with the square or the cube of
//! a function's length, so that a kernel of a few thousand statements would take many minutes.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::ContextRef;
use inkwell::module::{Linkage, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::TargetMachine;
use inkwell::values::{BasicValue, CallSiteValue, FunctionValue, InstructionValue};
use std::iter::successors;

/// None of these moves work out of a loop, so few values live long enough to trouble the register allocator.
const CHEAP_PASSES: &str = "always-inline,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";

/// Inlined, this many large math functions would also fill a GPU's instruction cache many times over.
const MOST_INLINED_MATH: usize = 1000;
const LARGE_MATH_INSTRUCTIONS: usize = 60;

const MOST_SEARCHED_USES: usize = 500;

/// Marks the parts of very long functions.
pub const PART_ATTRIBUTE: &str = "kf-part";

/// Gives these CPU functions the cheap passes, and exempts them from all other optional ones, the back end's too.
pub fn settle(module: &Module, machine: &TargetMachine, names: &[String]) -> Result<(), String> {
    if names.is_empty() {
        return Ok(());
    }
    module.run_passes(CHEAP_PASSES, machine, PassBuilderOptions::create()).map_err(|error| error.to_string())?;
    // A function is gone if its callers have taken it in.
    for function in names.iter().filter_map(|name| module.get_function(name)) {
        function.remove_enum_attribute(AttributeLoc::Function, Attribute::get_named_enum_kind_id("alwaysinline"));
        for name in ["noinline", "optnone"] {
            function.add_attribute(AttributeLoc::Function, attribute(module.get_context(), name));
        }
    }
    Ok(())
}

/// Keeps a GPU function from taking in libdevice's larger functions, if it calls very many. Parts count as one.
pub fn keep_math_apart(module: &Module) {
    let is_large_math = |callee: FunctionValue| {
        callee.get_name().to_bytes().starts_with(b"__nv_") && instructions(callee).count() > LARGE_MATH_INSTRUCTIONS
    };
    let (parts, others): (Vec<_>, Vec<_>) = module
        .get_functions()
        .partition(|it| it.get_string_attribute(AttributeLoc::Function, PART_ATTRIBUTE).is_some());
    for group in others.chunks(1).chain([&parts[..]]) {
        let calls = group.iter().copied().flat_map(instructions).filter_map(|it| CallSiteValue::try_from(it).ok());
        let math: Vec<_> = calls.filter(|call| call.get_called_fn_value().is_some_and(is_large_math)).collect();
        if math.len() > MOST_INLINED_MATH {
            let apart = attribute(module.get_context(), "noinline");
            math.iter().for_each(|call| call.add_attribute(AttributeLoc::Function, apart));
        }
    }
}

/// For each call of a local GPU function, the back end looks through all its uses for one that takes its address. This
/// gives much-called ones such a use, which comes first and leaves no code. Only a structure would then pass otherwise.
pub fn shorten_use_searches(module: &Module) {
    for function in module.get_functions() {
        let address = function.as_global_value().as_pointer_value();
        let mut uses = successors(address.get_first_use(), |usage| usage.get_next_use());
        let returns_structure = function.get_type().get_return_type().is_some_and(|ty| ty.is_struct_type());
        if function.get_linkage() == Linkage::Internal && !returns_structure && uses.nth(MOST_SEARCHED_USES).is_some() {
            address.const_to_int(module.get_context().i64_type());
        }
    }
}

fn instructions(function: FunctionValue) -> impl Iterator<Item = InstructionValue> {
    function.get_basic_block_iter().flat_map(|block| block.get_instructions())
}

fn attribute(context: ContextRef, name: &str) -> Attribute {
    context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0)
}
