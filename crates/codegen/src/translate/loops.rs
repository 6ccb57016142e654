//! Loops, and what LLVM is told about them.

use super::induction::RunningOffset;
use super::{Exits, Translator};
use crate::text::{Value, compute, emit, list, type_name};
use kilnfort_ir::{Expr, For, Function, Label, Range, Stmt, StmtKind, Type, VarId, walk};
use std::collections::HashSet;

const MOST_UNROLLED_LOOPS: usize = 300;

/// A loop around the current statement.
#[derive(Default)]
pub(super) struct Enclosing<'a> {
    /// The variables that it sets.
    varying: HashSet<VarId>,
    /// The metadata that marks its accesses as independent between iterations.
    access_group: Option<String>,
    pub offsets: Vec<RunningOffset<'a>>,
}

impl<'a> Translator<'a> {
    pub(super) fn endless_loop(&mut self, label: Label, body: &'a [Stmt]) -> Result<(), String> {
        let [top, after] = ["loop", "after"].map(|name| self.out.fresh(name));
        self.exits.insert(label, Exits { after: after.clone(), next_iteration: top.clone() });
        self.loops.push(Enclosing { varying: set_in(body), ..Enclosing::default() });
        self.out.start_block(&top);
        self.block(body)?;
        self.out.jump(&top);
        self.loops.pop();
        self.out.start_block(&after);
        Ok(())
    }

    pub(super) fn counted_loop(&mut self, counted: &'a For) -> Result<(), String> {
        let For { label, range: Range { var, start, step, trips }, independent, body, .. } = counted;
        let position = self.position;
        let has_unit_step = matches!(step.as_int(), Some(1 | -1));
        let (start, step, trips) = (self.expr(start)?, self.expr(step)?, self.expr(trips)?);
        let ty = trips.ty;
        let [top, next, after, counter] = ["for", "next", "after", "%count"].map(|name| self.out.fresh(name));
        let counter = self.out.stack_slot(&counter, type_name(ty), 8);
        self.set(*var, &start);
        emit!(self.out, "store {}, {counter}", Value::int(0, ty));

        let access_group = independent.then(|| self.out.metadata("distinct !{}"));
        let properties = self.loop_properties(counted, access_group.as_deref());
        let mut varying = set_in(body);
        let body_leaves_var = varying.insert(*var);
        self.exits.insert(*label, Exits { after: after.clone(), next_iteration: next.clone() });
        let depth = self.loops.len();
        self.loops.push(Enclosing { varying, access_group, offsets: Vec::new() });
        if body_leaves_var && self.target.wants_running_offsets(self.options) {
            self.loops[depth].offsets = self.start_offsets(counted, &step)?;
        }
        let runs = compute!(self.out, Type::Bool, "icmp sgt {trips}, 0");
        self.out.branch(&runs, &top, &after);

        self.out.start_block(&top);
        let done = compute!(self.out, ty, "load {}, {counter}", type_name(ty));
        if has_unit_step {
            // Derived from a count that starts at 0, the variable keeps its range through unrolling.
            let moved = compute!(self.out, ty, "mul nsw {done}, {}", step.name);
            let current = compute!(self.out, ty, "add nsw {start}, {}", moved.name);
            self.set(*var, &current);
        }
        self.block(body)?;

        self.out.start_block(&next);
        self.move_to(position);
        let offsets = self.loops.remove(depth).offsets;
        self.advance_offsets(&offsets);
        let current = self.get(*var);
        let stepped = compute!(self.out, ty, "add nsw {current}, {}", step.name);
        self.set(*var, &stepped);
        let done = compute!(self.out, ty, "add nuw nsw {done}, 1");
        emit!(self.out, "store {done}, {counter}");
        let more = compute!(self.out, Type::Bool, "icmp slt {done}, {}", trips.name);
        self.out.end_block(format_args!("br {more}, label %{top}, label %{after}, !llvm.loop {properties}"));
        self.out.start_block(&after);
        Ok(())
    }

    /// Vectorisation is never forced, since that would also let LLVM reorder sums.
    fn loop_properties(&mut self, counted: &For, access_group: Option<&str>) -> String {
        let mut properties = vec!["!{!\"llvm.loop.mustprogress\"}".to_owned()];
        properties.extend(access_group.map(|group| format!("!{{!\"llvm.loop.parallel_accesses\", {group}}}")));
        let unrolling = counted.unroll.or_else(|| self.target.unrolling(counted));
        properties.extend(unrolling.or(self.spares_unrolling.then_some(1)).map(|count| match count {
            0 => "!{!\"llvm.loop.unroll.full\"}".to_owned(),
            1 => "!{!\"llvm.loop.unroll.disable\"}".to_owned(),
            _ => format!("!{{!\"llvm.loop.unroll.count\", i32 {count}}}"),
        }));
        self.out.loop_metadata(&properties)
    }

    /// The metadata that ends an access in independent loops; empty elsewhere.
    pub(super) fn access_groups(&mut self) -> String {
        let groups: Vec<_> = self.loops.iter().filter_map(|enclosing| enclosing.access_group.as_ref()).collect();
        match groups[..] {
            [] => String::new(),
            [group] => format!(", !llvm.access.group {group}"),
            _ => format!(", !llvm.access.group !{{{}}}", list(groups)),
        }
    }

    /// In how many of the enclosing loops the expression may change.
    pub(super) fn variation(&self, expr: &Expr) -> usize {
        let changes = |enclosing: &&Enclosing| {
            expr.any(&mut |node| matches!(node, Expr::Var(var) if enclosing.varying.contains(var)))
        };
        self.loops.iter().take_while(changes).count()
    }
}

/// Unrolling triples a function's branches, and LLVM's time grows with the square of their number.
pub(super) fn are_too_many_to_unroll<'f>(functions: impl IntoIterator<Item = &'f Function>) -> bool {
    let mut loops = 0;
    for function in functions {
        walk(&function.body, &mut |stmt| loops += usize::from(matches!(stmt.kind, StmtKind::For(_))));
    }
    loops > MOST_UNROLLED_LOOPS
}

fn set_in(body: &[Stmt]) -> HashSet<VarId> {
    let mut vars = HashSet::new();
    walk(body, &mut |stmt| stmt.kind.for_each_result(|var| _ = vars.insert(*var)));
    vars
}
