//! Moves runs of a very long function's statements into functions of their own, its *parts*.
//!
//! Many of LLVM's passes take time and memory that grow with the square of a function's length. A part is still long
//! enough that its call costs little.

mod chains;
mod cutting;
mod exits;
mod sharing;

use crate::Options;
use crate::analysis::CallGraph;
use cutting::{Cutter, length};
use kilnfort_ir::*;
use sharing::Sharing;
use std::collections::HashMap;

/// How many parts a function of the greatest length would make.
const PARTS_IN_LONGEST: usize = 8;

struct Target {
    /// A function stays whole if its parts would have less length than this for each value that enters them.
    length_for_a_value: usize,
    /// A warp's lanes wait for each other at the end of a call. So a part may wait only at a barrier that every lane in
    /// it must reach.
    lanes_return_together: bool,
    remark: &'static str,
}

/// A long function's CPU code is only lightly optimised in any case, so parts cost it nothing.
pub fn cut_for_cpu(module: &mut Module, options: Options) {
    let remark = "On the CPU, this very long kernel is compiled in parts; -O4 keeps it whole";
    cut(module, options, &Target { length_for_a_value: 0, lanes_return_together: false, remark });
}

/// Values that pass between parts leave their registers, which would slow GPU code that has many.
pub fn cut_for_gpu(module: &mut Module, options: Options) {
    let remark = "On the GPU, this very long kernel is compiled in parts; -O4 keeps it whole";
    cut(module, options, &Target { length_for_a_value: 400, lanes_return_together: true, remark });
}

fn cut(module: &mut Module, options: Options, target: &Target) {
    let Some(longest) = options.longest_function else { return };
    let too_long = module.functions.iter().filter(|(_, function)| length(&function.body) > longest);
    let too_long: Vec<_> = too_long.map(|(id, _)| id).collect();
    if too_long.is_empty() {
        return;
    }
    let graph = CallGraph::new(module);
    for id in too_long {
        let mut whole = module.functions[id].clone();
        chains::flatten(&mut whole);
        let parts = Cutter::cut(&mut whole, longest / PARTS_IN_LONGEST, target, &graph, module);
        let bodies: Vec<_> = parts.iter().map(|part| &part.body[..]).collect();
        let sharing = Sharing::new(&mut whole, &bodies);
        let values: usize = bodies.iter().map(|body| sharing.values_entering(&whole, body)).sum();
        if !parts.is_empty() && values * target.length_for_a_value <= bodies.into_iter().map(length).sum() {
            join(&mut whole, parts, &sharing, module);
            whole.remark(target.remark);
            module.functions[id] = whole;
        }
    }
}

/// Adds the parts to the module, and completes the bare calls that stand for them.
fn join(whole: &mut Function, parts: Vec<Function>, sharing: &Sharing, module: &mut Module) {
    let mut calls = HashMap::new();
    for part in parts {
        let id = module.functions.alloc(part);
        calls.insert(id, sharing.link(whole, id, &mut module.functions[id]));
    }
    rewrite_stmts(&mut whole.body, &mut |stmt, block| match stmt.kind {
        StmtKind::Call { callee, .. } if calls.contains_key(&callee) => {
            block.extend(calls.remove(&callee).into_iter().flatten())
        }
        _ => block.push(stmt),
    });
}
