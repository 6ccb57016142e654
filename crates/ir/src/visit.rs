//! Walks over expressions and statements.

use crate::{Block, Expr, Function, FunctionId, Label, Module, Range, Stmt, StmtKind, Subscript, VarId, WarpOperation};
use std::collections::{BTreeSet, HashSet};

/// Visits each statement, before those nested in it.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.kind.for_each_block(|inner| walk(inner, visit));
    }
}

pub fn walk_mut(block: &mut [Stmt], visit: &mut impl FnMut(&mut Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.kind.for_each_block_mut(|inner| walk_mut(inner, visit));
    }
}

/// Whether `test` holds of a statement at any depth.
pub fn any_stmt(block: &[Stmt], test: &mut impl FnMut(&StmtKind) -> bool) -> bool {
    block.iter().any(|stmt| {
        let mut found = test(&stmt.kind);
        stmt.kind.for_each_block(|inner| found = found || any_stmt(inner, test));
        found
    })
}

/// Visits every node of every expression.
pub fn walk_exprs<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Expr)) {
    walk(block, &mut |stmt| stmt.kind.for_each_expr(|expr| expr.walk(visit)));
}

/// Applies [`Expr::rewrite`] to every expression.
pub fn rewrite_exprs(block: &mut [Stmt], change: &mut impl FnMut(Expr) -> Expr) {
    walk_mut(block, &mut |stmt| stmt.kind.for_each_expr_mut(|expr| expr.rewrite(change)));
}

/// Replaces each statement, after those nested in it, by whatever `change` appends to the block.
pub fn rewrite_stmts(block: &mut Block, change: &mut impl FnMut(Stmt, &mut Block)) {
    for mut stmt in std::mem::take(block) {
        stmt.kind.for_each_block_mut(|inner| rewrite_stmts(inner, change));
        change(stmt, block);
    }
}

/// Defines one visitor of an expression's operands; with `mut`, the one that may change them.
macro_rules! operand_visitor {
    ($name:ident $($mut:tt)?) => {
        /// Visits the direct operands.
        pub fn $name<'a>(&'a $($mut)? self, mut visit: impl FnMut(&'a $($mut)? Expr)) {
            match self {
                Expr::Int(..)
                | Expr::Real(..)
                | Expr::Var(_)
                | Expr::SlotAddress(_)
                | Expr::ConstantAddress(_)
                | Expr::DynamicShared
                | Expr::Launch(_)
                | Expr::Grid(..) => {}
                Expr::Unary(_, operand) | Expr::Convert(_, _, operand) => visit(operand),
                Expr::Binary(_, left, right)
                | Expr::Compare(_, left, right)
                | Expr::Offset { base: left, bytes: right } => {
                    visit(left);
                    visit(right);
                }
                Expr::Select { condition, if_true, if_false } => {
                    visit(condition);
                    visit(if_true);
                    visit(if_false);
                }
                Expr::Math(_, operands) => operands.into_iter().for_each(visit),
                Expr::Element { base, subscripts } => {
                    visit(base);
                    for Subscript { index, lower, stride } in subscripts {
                        visit(index);
                        visit(lower);
                        visit(stride);
                    }
                }
            }
        }
    };
}

impl Expr {
    operand_visitor!(for_each_operand);
    operand_visitor!(for_each_operand_mut mut);

    /// Visits each node, before its operands.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.for_each_operand(|operand| operand.walk(visit));
    }

    /// Whether `test` holds of any node.
    pub fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        let mut found = test(self);
        self.for_each_operand(|operand| found = found || operand.any(test));
        found
    }

    /// Visits each variable that it reads.
    pub fn for_each_var(&self, mut visit: impl FnMut(VarId)) {
        self.walk(&mut |expr| {
            if let Expr::Var(var) = expr {
                visit(*var);
            }
        });
    }

    /// Replaces each node, after its operands, by what `change` makes of it. Use [`Expr::folded`] to fold.
    pub fn rewrite(&mut self, change: &mut impl FnMut(Expr) -> Expr) {
        self.for_each_operand_mut(|operand| operand.rewrite(change));
        *self = change(self.take());
    }

    /// Moves the expression out, and leaves a constant.
    pub fn take(&mut self) -> Expr {
        std::mem::replace(self, Expr::null())
    }
}

/// Defines the visitors of a statement's parts; with `mut`, those that may change them.
macro_rules! statement_visitors {
    ($exprs:ident $blocks:ident $results:ident $($mut:tt)?) => {
        /// Visits the statement's own expressions, not those of nested statements.
        pub fn $exprs<'a>(&'a $($mut)? self, mut visit: impl FnMut(&'a $($mut)? Expr)) {
            use StmtKind::*;
            match self {
                Set { value: expr, .. }
                | Load { address: expr, .. }
                | If { condition: expr, .. }
                | WithTemporary { bytes: expr, .. }
                | HeapAllocate { bytes: expr, .. }
                | HeapRelease(expr)
                | BarrierVote { predicate: expr, .. } => visit(expr),
                Store { address, value, .. } => [address, value].into_iter().for_each(visit),
                Copy { target, source, bytes, .. } => [target, source, bytes].into_iter().for_each(visit),
                Atomic { address: first, operands: rest, .. } | Fail { exit_status: first, values: rest, .. } => {
                    std::iter::once(first).chain(rest).for_each(visit)
                }
                Call { arguments: exprs, .. } | Return(exprs) | Print { values: exprs, .. } => {
                    exprs.into_iter().for_each(visit)
                }
                For(counted) => {
                    let Range { start, step, trips, .. } = &$($mut)? counted.range;
                    [start, step, trips].into_iter().for_each(visit)
                }
                Parallel(nest) => {
                    for Range { start, step, trips, .. } in &$($mut)? nest.ranges {
                        [start, step, trips].into_iter().for_each(&mut visit)
                    }
                    for reduction in &$($mut)? nest.reductions {
                        visit(&$($mut)? reduction.target)
                    }
                    for crate::ArrayReduction { count, target, .. } in &$($mut)? nest.array_reductions {
                        [count, target].into_iter().for_each(&mut visit)
                    }
                }
                Warp(warp) => {
                    let crate::Warp { mask, value, lane, width, .. } = &$($mut)? **warp;
                    [mask, value, lane, width].into_iter().for_each(visit)
                }
                Scope { .. } | Loop { .. } | Break(_) | Continue(_) | Barrier | GridBarrier | Fence(_) | Yield
                | Clock(_) | Trap => {}
            }
        }

        /// Visits the blocks directly inside.
        pub fn $blocks<'a>(&'a $($mut)? self, mut visit: impl FnMut(&'a $($mut)? Block)) {
            use StmtKind::*;
            match self {
                If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(visit),
                Scope { body, .. } | Loop { body, .. } | WithTemporary { body, .. } => visit(body),
                For(counted) => visit(&$($mut)? counted.body),
                Parallel(nest) => visit(&$($mut)? nest.body),
                _ => {}
            }
        }

        /// Visits the variables that the statement itself sets.
        pub fn $results(&$($mut)? self, mut visit: impl FnMut(&$($mut)? VarId)) {
            use StmtKind::*;
            match self {
                Set { var, .. }
                | Load { var, .. }
                | Atomic { old: var, .. }
                | WithTemporary { pointer: var, .. }
                | HeapAllocate { pointer: var, .. }
                | BarrierVote { result: var, .. }
                | Clock(var) => visit(var),
                Call { results, .. } => results.into_iter().for_each(visit),
                For(counted) => visit(&$($mut)? counted.range.var),
                Parallel(nest) => {
                    for range in &$($mut)? nest.ranges {
                        visit(&$($mut)? range.var)
                    }
                    for reduction in &$($mut)? nest.reductions {
                        visit(&$($mut)? reduction.var)
                    }
                    for reduction in &$($mut)? nest.array_reductions {
                        visit(&$($mut)? reduction.pointer)
                    }
                }
                Warp(warp) => {
                    if let Some(result) = &$($mut)? warp.result {
                        visit(result)
                    }
                }
                _ => {}
            }
        }
    };
}

impl StmtKind {
    statement_visitors!(for_each_expr for_each_block for_each_result);
    statement_visitors!(for_each_expr_mut for_each_block_mut for_each_result_mut mut);

    /// The label that the statement carries.
    pub fn label(&self) -> Option<Label> {
        match self {
            StmtKind::Scope { label, .. } | StmtKind::Loop { label, .. } => Some(*label),
            StmtKind::For(counted) => Some(counted.label),
            StmtKind::Parallel(nest) => Some(nest.label),
            _ => None,
        }
    }

    /// The label that the statement carries or jumps to.
    pub fn label_mut(&mut self) -> Option<&mut Label> {
        match self {
            StmtKind::Scope { label, .. } | StmtKind::Loop { label, .. } => Some(label),
            StmtKind::Break(label) | StmtKind::Continue(label) => Some(label),
            StmtKind::For(counted) => Some(&mut counted.label),
            StmtKind::Parallel(nest) => Some(&mut nest.label),
            _ => None,
        }
    }
}

/// Whether control may reach the end of the block. It does not look at values.
pub fn falls_through(block: &[Stmt]) -> bool {
    let breaks = |label: Label, body: &Block| any_stmt(body, &mut |kind| *kind == StmtKind::Break(label));
    block.iter().all(|stmt| match &stmt.kind {
        StmtKind::Break(_) | StmtKind::Continue(_) | StmtKind::Return(_) | StmtKind::Fail { .. } | StmtKind::Trap => {
            false
        }
        StmtKind::If { then, otherwise, .. } => otherwise.is_empty() || falls_through(then) || falls_through(otherwise),
        StmtKind::Scope { label, body } => breaks(*label, body) || falls_through(body),
        StmtKind::Loop { label, body } => breaks(*label, body),
        StmtKind::WithTemporary { body, .. } => falls_through(body),
        _ => true,
    })
}

impl Function {
    /// The functions that it calls directly.
    pub fn callees(&self) -> BTreeSet<FunctionId> {
        let mut callees = BTreeSet::new();
        walk(&self.body, &mut |stmt| {
            if let StmtKind::Call { callee, .. } = stmt.kind {
                callees.insert(callee);
            }
        });
        callees
    }
}

impl Module {
    pub fn reads_active_mask(&self) -> bool {
        let mut reads = |kind: &StmtKind| matches!(kind, StmtKind::Warp(warp) if warp.op == WarpOperation::ActiveMask);
        self.functions.values().any(|function| any_stmt(&function.body, &mut reads))
    }

    /// The roots and all that they call, each after its callees where recursion allows.
    pub fn reachable(&self, roots: impl IntoIterator<Item = FunctionId>) -> Vec<FunctionId> {
        fn visit(module: &Module, id: FunctionId, seen: &mut HashSet<FunctionId>, order: &mut Vec<FunctionId>) {
            if seen.insert(id) {
                module.functions[id].callees().into_iter().for_each(|callee| visit(module, callee, seen, order));
                order.push(id);
            }
        }
        let (mut seen, mut order) = (HashSet::new(), Vec::new());
        roots.into_iter().for_each(|root| visit(self, root, &mut seen, &mut order));
        order
    }
}
