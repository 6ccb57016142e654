//! Bounds that have no value on entry. gfortran refuses them, but it never sees those of device data or device code.

use crate::codes;
use crate::expressions::is_inquiry;
use crate::storage::{self, Storage};
use kilnfort_sema::{Attributes, Expr, ExprKind, Model, Role, ScopeKind, SymbolId};
use kilnfort_syntax::Diagnostic;

pub fn errors(model: &Model) -> Vec<Diagnostic> {
    let error = |array: SymbolId| {
        let (object, scope) = (model[array].object()?, model[array].scope);
        let is_ours = storage::storage(model, array) == Storage::Local
            || (matches!(object.role, Role::Variable) && model.is_device_code(scope));
        let span = model[array].span.filter(|_| is_ours && model[scope].kind != ScopeKind::InterfaceBody)?;
        let mut bounds = object.shape.bounds().iter().flat_map(|it| it.lower.iter().chain(&it.upper));
        let unset = bounds.find_map(|bound| unset_variable(model, array, bound))?;
        let (array, unset) = (&model[array].name, &model[unset].name);
        let message = format!("the bounds of '{array}' need '{unset}', which is not set when '{array}' is made");
        let cure = "take the bounds from parameters or arguments; or, in host code, make the array allocatable";
        Some(codes::MISSING_BOUNDS.error(span, message).with_cure(cure))
    };
    model.symbols.iter().filter_map(|(symbol, _)| error(symbol)).collect()
}

fn unset_variable(model: &Model, array: SymbolId, expr: &Expr) -> Option<SymbolId> {
    let scope = model[array].scope;
    let local = |symbol: SymbolId| {
        let object = model[symbol].object().filter(|_| model[symbol].scope == scope)?;
        (matches!(object.role, Role::Variable) && !object.has(Attributes::SAVE | Attributes::EQUIVALENCED))
            .then_some(object)
    };
    match &expr.kind {
        _ if model.fold(expr).is_some() => None,
        ExprKind::Object(symbol) => {
            local(*symbol).filter(|it| !storage::has_default_values(model, it.ty)).map(|_| *symbol)
        }
        ExprKind::Intrinsic { name, arguments } if is_inquiry(name) => {
            let asked = arguments.first()?.as_ref()?.root()?;
            let object = local(asked)?;
            let is_made_earlier = model[scope].symbols.iter().take_while(|it| **it != array).any(|it| *it == asked);
            let has_bounds = is_made_earlier || model.constant_bounds(object).is_some();
            (object.shape.rank() > 0 && (object.is_indirect() || !has_bounds)).then_some(asked)
        }
        _ => expr.children().into_iter().find_map(|child| unset_variable(model, array, child)),
    }
}
