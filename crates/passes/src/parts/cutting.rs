//! Chooses the runs of statements that become parts.

use super::Target;
use crate::analysis::{CallGraph, Effects, jumps_out, statement_count};
use crate::builder::unused_name;
use kilnfort_ir::*;
use la_arena::RawIdx;
use std::{mem, slice};

/// A run is worth a call if it has this share of a full part's length.
const SHORTEST_SHARE: usize = 8;

/// In statements and expression nodes.
pub fn length(block: &[Stmt]) -> usize {
    let mut nodes = statement_count(block);
    walk_exprs(block, &mut |_| nodes += 1);
    nodes
}

pub struct Cutter<'a> {
    module: &'a Module,
    graph: &'a CallGraph,
    stem: &'a str,
    full_length: usize,
    target: &'a Target,
    parts: Vec<Function>,
}

impl Cutter<'_> {
    /// Leaves a call with no arguments in place of each part, whose body still names the whole's variables. The
    /// calls count on the parts being the module's next functions.
    pub fn cut(
        whole: &mut Function,
        full_length: usize,
        target: &Target,
        graph: &CallGraph,
        module: &Module,
    ) -> Vec<Function> {
        let mut cutter = Cutter { module, graph, stem: &whole.name, full_length, target, parts: Vec::new() };
        cutter.block(&mut whole.body);
        cutter.parts
    }

    fn block(&mut self, block: &mut Block) {
        let (mut run, mut run_length, mut may_have_left) = (Block::new(), 0, false);
        for mut stmt in mem::take(block) {
            let own_length = length(slice::from_ref(&stmt));
            let moves = own_length <= self.full_length && self.may_move(&stmt);
            let could_hang = self.target.lanes_return_together && may_have_left && stmt.kind == StmtKind::Barrier;
            if !moves || could_hang || run_length + own_length > self.full_length {
                self.end_run(mem::take(&mut run), mem::take(&mut run_length), block);
                may_have_left = false;
            }
            if moves {
                may_have_left |= jumps_out(slice::from_ref(&stmt));
                run.push(stmt);
                run_length += own_length;
            } else {
                self.cut_inside(&mut stmt.kind);
                block.push(stmt);
            }
        }
        self.end_run(run, run_length, block);
    }

    fn cut_inside(&mut self, kind: &mut StmtKind) {
        let before = self.parts.len();
        kind.for_each_block_mut(|inner| self.block(inner));
        if let StmtKind::For(counted) = kind {
            // The iterations now share the memory through which values pass.
            counted.independent &= self.parts.len() == before;
        }
    }

    fn may_move(&self, stmt: &Stmt) -> bool {
        let alone = slice::from_ref(stmt);
        let gives_results = any_stmt(alone, &mut |kind| matches!(kind, StmtKind::Return(values) if !values.is_empty()));
        let may_wait = self.graph.of_block(alone).intersects(Effects::WAITS | Effects::SPINS | Effects::IMPORT);
        let could_hang = self.target.lanes_return_together && may_wait && stmt.kind != StmtKind::Barrier;
        falls_through(alone) && !gives_results && !could_hang
    }

    fn end_run(&mut self, body: Block, run_length: usize, block: &mut Block) {
        if run_length <= self.full_length / SHORTEST_SHARE {
            return block.extend(body);
        }
        let name = unused_name(self.module, &format!("{}_part{}", self.stem, self.parts.len() + 1));
        let position = body.iter().map(|stmt| stmt.position).find(|at| at.line > 0).unwrap_or_default();
        let callee = FunctionId::from_raw(RawIdx::from((self.module.functions.len() + self.parts.len()) as u32));
        self.parts.push(Function { body, position, ..Function::new(name, FunctionKind::Part) });
        block.push(StmtKind::Call { callee, arguments: Vec::new(), results: Vec::new() }.at(position));
    }
}
