//! Kernels whose threads all do the same, or do not all reach a barrier.

use super::launches::Launch;
use super::{Body, calls, codes, collect_statements, expressions};
use kilnfort_sema::{Expr, ExprKind, Model, Role, ScopeId, Space, SymbolId};
use kilnfort_syntax::Diagnostic;
use kilnfort_syntax::ast::{Stmt, StmtKind};
use std::collections::HashSet;

pub fn check(model: &Model, body: &Body, launches: &[Launch]) -> Vec<Diagnostic> {
    let is_kernel = |symbol: &SymbolId| model[*symbol].procedure().is_some_and(|it| it.side.is_kernel());
    let Some(symbol) = model[body.scope].procedure.filter(is_kernel) else { return Vec::new() };
    let statements = body.statements.iter().map(|&(scope, stmt)| (scope, stmt, expressions(model, scope, stmt)));
    let kernel = Kernel { model, symbol, statements: statements.collect() };
    let has_many_threads = launches.iter().any(|launch| launch.call.procedure == symbol && launch.has_many_threads);
    let same = body.unit.subprograms.is_empty().then(|| kernel.same_in_all_threads(has_many_threads));
    same.flatten().into_iter().chain(kernel.divergent_barriers()).collect()
}

struct Kernel<'m> {
    model: &'m Model,
    symbol: SymbolId,
    statements: Vec<(ScopeId, &'m Stmt, Vec<Expr>)>,
}

impl Kernel<'_> {
    fn is_built_in(&self, symbol: SymbolId, names: &[&str]) -> bool {
        self.model.home_module(symbol) == Some("cudadevice") && names.contains(&self.model[symbol].name.as_str())
    }

    /// Whether each thread has its own.
    fn is_private(&self, symbol: SymbolId) -> bool {
        let is_inside = self.model[self.model.enclosing_unit(self.model[symbol].scope)].procedure == Some(self.symbol);
        let is_local = |object: &kilnfort_sema::Object| {
            matches!(object.role, Role::Variable) && object.space != Space::Shared && !object.is_indirect()
        };
        is_inside && self.model[symbol].object().is_some_and(is_local)
    }

    fn assignments(&self) -> impl Iterator<Item = (&Expr, &Expr)> {
        let assignments = self.statements.iter().filter(|it| matches!(it.1.kind, StmtKind::Assignment { .. }));
        assignments.map(|(_, _, sides)| (&sides[0], &sides[1]))
    }

    fn same_in_all_threads(&self, has_many_threads: bool) -> Option<Diagnostic> {
        let mut varying = HashSet::new();
        let varies = |expr: &Expr, varying: &HashSet<SymbolId>| {
            mentions(expr, &|symbol| varying.contains(&symbol) || self.is_built_in(symbol, &["threadidx", "blockidx"]))
        };
        let mut known = None;
        while known.replace(varying.len()) != Some(varying.len()) {
            for (target, value) in self.assignments() {
                let root = target.root().filter(|root| self.is_private(*root) && !varying.contains(root));
                varying.extend(root.filter(|_| varies(target, &varying) || varies(value, &varying)));
            }
        }
        for (_, stmt, parts) in &self.statements {
            let is_scratch = matches!(stmt.kind, StmtKind::Assignment { .. })
                && parts[0].root().is_some_and(|root| self.is_private(root));
            if parts.iter().any(|part| may_tell_threads_apart(part) || !is_scratch && varies(part, &varying)) {
                return None;
            }
        }
        let is_global = |root: SymbolId| {
            let object = self.model[root].object();
            !self.is_private(root) && object.is_some_and(|it| it.space != Space::Shared && it.shape.rank() > 0)
        };
        // All threads may well set one fixed element, as a flag.
        let sweeps = |target: &Expr| target.rank > 0 || mentions(target, &|symbol| self.is_private(symbol));
        let (target, _) =
            self.assignments().find(|(target, _)| target.root().is_some_and(is_global) && sweeps(target))?;
        let message = format!(
            "no store of kernel '{}' depends on the thread's index, so all its threads store to the same elements of '{}'",
            self.model[self.symbol].name,
            self.model[target.root()?].name
        );
        let cure = "take the subscripts from threadIdx and blockIdx, in place of a loop";
        (has_many_threads || !varying.is_empty())
            .then(|| codes::SAME_IN_ALL_THREADS.warning(target.span, message).with_cure(cure))
    }

    fn divergent_barriers(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for (scope, stmt, conditions) in &self.statements {
            if !matches!(stmt.kind, StmtKind::If(_) | StmtKind::IfStatement { .. }) {
                continue;
            }
            let Some(condition) = conditions.first().filter(|it| self.thread_dependence(it, 0) == Some(true)) else {
                continue;
            };
            let mut inside = Vec::new();
            collect_statements(self.model, *scope, std::slice::from_ref(*stmt), &mut inside);
            let is_barrier = |stmt: &Stmt| {
                calls(stmt, "syncthreads")
                    && matches!(&stmt.kind, StmtKind::Call { arguments, .. } if arguments.is_empty())
            };
            if let Some((_, barrier)) = inside.iter().find(|(_, stmt)| is_barrier(stmt)) {
                let message =
                    format!("whether a thread reaches this barrier depends on '{}'", self.model.text(condition.span));
                let warning = codes::DIVERGENT_BARRIER.warning(barrier.span, message);
                warnings
                    .push(warning.with_cure("move it out of the branch, so that every thread of the block reaches it"));
            }
        }
        warnings
    }

    /// Whether it depends on `threadIdx`; nothing if on more than that and constants.
    fn thread_dependence(&self, expr: &Expr, depth: usize) -> Option<bool> {
        const DEEPEST: usize = 4;
        match &expr.kind {
            _ if self.model.fold(expr).is_some() => Some(false),
            ExprKind::Object(symbol) if self.is_built_in(*symbol, &["threadidx"]) => Some(true),
            ExprKind::Object(symbol) if self.is_private(*symbol) && depth < DEEPEST => {
                let mut values = self.assignments().filter(|(target, _)| target.root() == Some(*symbol));
                let (_, value) = values.next().filter(|_| values.next().is_none())?;
                self.thread_dependence(value, depth + 1)
            }
            ExprKind::Object(_) | ExprKind::Call(_) | ExprKind::Unresolved { .. } => None,
            _ if may_tell_threads_apart(expr) => None,
            _ => expr
                .children()
                .into_iter()
                .try_fold(false, |any, child| Some(any | self.thread_dependence(child, depth)?)),
        }
    }
}

fn mentions(expr: &Expr, test: &dyn Fn(SymbolId) -> bool) -> bool {
    expr.find(&mut |part| matches!(part.kind, ExprKind::Object(symbol) if test(symbol))).is_some()
}

/// Whether it calls what may read the thread's index, or give each thread another value.
fn may_tell_threads_apart(expr: &Expr) -> bool {
    let test = |part: &Expr| match &part.kind {
        ExprKind::Intrinsic { name, .. } => *name != "syncthreads" && kilnfort_lower::has_effects(name),
        kind => matches!(kind, ExprKind::Call(_) | ExprKind::Unresolved { .. }),
    };
    expr.find(&mut |part| test(part)).is_some()
}
