//! Calls of the `openacc` module that the compiler must see: those that need a pointer's own place or an
//! array's size, and those that leave a local variable on the device.

use super::data::{Item, unknown_size};
use crate::frame::Frame;
use crate::statements::Place;
use crate::{Outcome, Rewriter, spelling, storage};
use kilnfort_abi::openacc::action::{ENTER, EXIT, FINALIZE, POINTER_ONLY};
use kilnfort_abi::openacc::queue;
use kilnfort_sema::{
    Attributes, DirectiveKind, Expr, ExprKind, Model, Role, ScopeId, ScopeKind, Shape, StmtParts, SymbolId,
};
use kilnfort_syntax::ast::{self, Stmt, StmtKind};
use std::collections::BTreeSet;

/// The routine's own name and its arguments, if the statement calls one of the module's.
fn routine_call<'m>(model: &'m Model, scope: ScopeId, stmt: &Stmt) -> Option<(&'m str, Vec<Option<Expr>>)> {
    let StmtKind::Call { callee, arguments, .. } = &stmt.kind else { return None };
    let ast::ExprKind::Name(name) = &callee.kind else { return None };
    // A `use` statement may have renamed it.
    model.lookup(scope, &name.text).filter(|&symbol| model[symbol].name.starts_with("acc_"))?;
    let ExprKind::Call(call) = model.resolve_call(scope, callee, arguments).kind else { return None };
    (model.home_module(call.procedure) == Some("openacc"))
        .then(|| (model[call.procedure].name.as_str(), call.arguments))
}

/// The runtime would take an assumed-size array that comes with no length for an empty one.
fn check_size_is_known(model: &Model, routine: &str, arguments: &[Option<Expr>]) -> Outcome {
    let moves_data = ["copyin", "create", "copyout", "delete", "update"].iter().any(|part| routine.contains(part));
    let has_length = arguments.iter().flatten().count() > 1 + usize::from(routine.ends_with("_async"));
    let is_assumed_size =
        |data: &&Expr| storage::whole_object(model, data).is_some_and(|it| matches!(it.shape, Shape::AssumedSize(_)));
    match arguments.iter().flatten().next().filter(is_assumed_size) {
        Some(data) if moves_data && !has_length => Err(unknown_size(model, data)),
        _ => Ok(()),
    }
}

impl Rewriter<'_> {
    /// Deals with `stmt` if it calls `acc_attach` or `acc_detach` in any form, and says whether it does.
    pub(super) fn attach_call(&mut self, scope: ScopeId, stmt: &Stmt, place: Place) -> bool {
        let Some((name, arguments)) = routine_call(self.model, scope, stmt) else { return false };
        let action = match name.trim_end_matches("_async") {
            "acc_attach" => ENTER,
            "acc_detach" => EXIT,
            "acc_detach_finalize" => EXIT | FINALIZE,
            _ => {
                self.diagnostics.extend(check_size_is_known(self.model, name, &arguments).err());
                return false;
            }
        };
        let [Some(pointer), queue @ ..] = &arguments[..] else { return false };
        let lines = self.lines(scope, stmt.head, |frame| frame.attach(pointer, action, queue.iter().flatten().next()));
        self.replace_with(scope, stmt, place, lines);
        true
    }

    /// The local variables that a procedure puts on the device and never takes off.
    pub(super) fn left_on_device(&self, unit: ScopeId) -> Vec<Expr> {
        let model = self.model;
        let is_procedure = model[unit].kind == ScopeKind::Procedure && !model[unit].saves_everything;
        let (mut entered, mut exited) = (BTreeSet::new(), BTreeSet::new());
        let mut waiting: Vec<&Stmt> =
            model[unit].unit.iter().filter(|_| is_procedure).flat_map(|it| &it.body).collect();
        while let Some(stmt) = waiting.pop() {
            waiting.extend(stmt.blocks().into_iter().flatten());
            if let Some((enters, roots)) = self.dynamic_data(unit, stmt) {
                if enters { &mut entered } else { &mut exited }.extend(roots);
            }
        }
        let ends_with_call = |symbol: &&SymbolId| {
            let lasting = Attributes::SAVE | Attributes::POINTER | Attributes::IN_DATA_STATEMENT;
            let object = model[**symbol].object().filter(|it| !it.has(lasting) && it.initializer.is_none());
            model[**symbol].scope == unit && object.is_some_and(|it| matches!(it.role, Role::Variable))
        };
        let left = entered.difference(&exited).filter(ends_with_call);
        left.filter_map(|&symbol| Some(storage::object_expr(model, symbol, model[symbol].span?))).collect()
    }

    /// Whether the statement enters data rather than exits it, and the variables.
    fn dynamic_data(&self, scope: ScopeId, stmt: &Stmt) -> Option<(bool, Vec<SymbolId>)> {
        if let StmtKind::Directive(written) = &stmt.kind {
            let directive = self.model.directive(scope, written).ok()?.filter(|_| self.is_offloading(written))?;
            let roots = directive.data.iter().filter_map(|clause| clause.object.root()).collect();
            return matches!(directive.kind, DirectiveKind::EnterData | DirectiveKind::ExitData)
                .then_some((directive.kind == DirectiveKind::EnterData, roots));
        }
        let (name, arguments) = routine_call(self.model, scope, stmt)?;
        let is_any = |parts: [&str; 2]| parts.iter().any(|part| name.contains(part));
        let (enters, root) = (is_any(["copyin", "create"]), arguments.first()?.as_ref()?.root()?);
        (enters || is_any(["copyout", "delete"])).then(|| (enters, vec![root]))
    }
}

impl Frame<'_, '_> {
    fn attach(&mut self, pointer: &Expr, action: i64, own_queue: Option<&Expr>) -> Outcome {
        let (flags, own_queue) = (spelling::integer(self.host_flag()), self.integer_or(own_queue, queue::SYNCHRONOUS)?);
        self.call_runtime("begin", &format!("{flags}, {own_queue}, {}", self.site()));
        self.map_if_declared(pointer)?;
        self.data_item(&Item { object: pointer, action: action | POINTER_ONLY })?;
        self.call_runtime("end", "");
        Ok(())
    }
}
