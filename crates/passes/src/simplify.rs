//! Propagates constants and copies, and removes the control flow that this settles.

use crate::analysis::{is_loop, statement_count};
use crate::{Options, dead_code, promote_slots};
use kilnfort_ir::*;
use la_arena::ArenaMap;
use std::{mem, slice};

/// Each round can expose work for the next, as when one promoted slot held the address of another.
const MAX_ROUNDS: usize = 6;

pub fn run(module: &mut Module, _: Options) {
    module.functions.values_mut().for_each(simplify);
}

pub fn simplify(function: &mut Function) {
    for _ in 0..MAX_ROUNDS {
        let before = statement_count(&function.body);
        Facts::default().block(&mut function.body);
        dead_code::remove(function);
        if !promote_slots::run(function) && statement_count(&function.body) == before {
            break;
        }
    }
}

/// What is known of each variable at one point of a forward walk.
#[derive(Default)]
struct Facts {
    /// Each with the version that the variable it copies, if any, had at the time.
    values: ArenaMap<VarId, (Expr, u32)>,
    /// Raised whenever the variable may change.
    versions: ArenaMap<VarId, u32>,
    /// The variables that the open blocks have given a known value, in order.
    learnt: Vec<VarId>,
}

impl Facts {
    fn version(&self, value: &Expr) -> u32 {
        value.as_var().and_then(|var| self.versions.get(var)).copied().unwrap_or(0)
    }

    fn forget(&mut self, var: VarId) {
        self.values.remove(var);
        *self.versions.entry(var).or_default() += 1;
    }

    fn forget_written(&mut self, block: &[Stmt]) {
        walk(block, &mut |stmt| stmt.kind.for_each_result(|var| self.forget(*var)));
    }

    fn substitute(&self, expr: Expr) -> Expr {
        match expr.as_var().and_then(|var| self.values.get(var)) {
            Some((value, version)) if self.version(value) == *version => value.clone(),
            _ => expr.folded(),
        }
    }

    fn block(&mut self, block: &mut Block) {
        let stmts = mem::take(block);
        self.append(stmts, block);
    }

    /// Stops after a statement that does not fall through.
    fn append(&mut self, stmts: Block, out: &mut Block) {
        for stmt in stmts {
            let start = out.len();
            self.stmt(stmt, out);
            if !falls_through(&out[start..]) {
                return;
            }
        }
    }

    fn stmt(&mut self, mut stmt: Stmt, out: &mut Block) {
        stmt.kind.for_each_expr_mut(|expr| expr.rewrite(&mut |expr| self.substitute(expr)));
        match &mut stmt.kind {
            StmtKind::Set { var, value } if value.as_var() == Some(*var) => return,
            StmtKind::Set { var, value } => {
                self.forget(*var);
                if costs_nothing(value) {
                    self.values.insert(*var, (value.clone(), self.version(value)));
                    self.learnt.push(*var);
                }
                return out.push(stmt);
            }
            StmtKind::If { condition: Expr::Int(holds, _), then, otherwise } => {
                return self.append(mem::take(if *holds != 0 { then } else { otherwise }), out);
            }
            StmtKind::For(counted) if counted.range.trips.as_int().is_some_and(|trips| trips <= 0) => {
                return self.stmt(StmtKind::set(counted.range.var, counted.range.start.take()).at(stmt.position), out);
            }
            StmtKind::Scope { label, body } => {
                drop_final_jump(body, &StmtKind::Break(*label));
                if !any_stmt(body, &mut |kind| *kind == StmtKind::Break(*label)) {
                    return self.append(mem::take(body), out);
                }
            }
            _ => {}
        }
        if is_loop(&stmt.kind) {
            self.forget_written(slice::from_ref(&stmt));
        }
        stmt.kind.for_each_result(|var| self.forget(*var));
        stmt.kind.for_each_block_mut(|inner| {
            let before = self.learnt.len();
            self.block(inner);
            self.learnt.split_off(before).into_iter().for_each(|var| self.forget(var));
        });
        out.push(stmt);
    }
}

fn costs_nothing(value: &Expr) -> bool {
    match value {
        Expr::Offset { base, bytes } => matches!(**base, Expr::SlotAddress(_)) && bytes.is_constant(),
        _ => value.is_leaf(),
    }
}

/// Removes `jump` wherever the block would end next anyway.
fn drop_final_jump(block: &mut Block, jump: &StmtKind) {
    match block.last_mut().map(|stmt| &mut stmt.kind) {
        Some(last) if last == jump => drop(block.pop()),
        Some(last @ (StmtKind::If { .. } | StmtKind::Scope { .. } | StmtKind::WithTemporary { .. })) => {
            last.for_each_block_mut(|inner| drop_final_jump(inner, jump));
        }
        _ => {}
    }
}
