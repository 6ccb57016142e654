//! Rules of Fortran that lowering does not need for itself. gfortran never sees device code, so none else would apply them.

use crate::descriptor::is_null;
use crate::prelude::*;
use sema::ScopeId;

impl Lowering<'_> {
    /// The argument of `allocated`, `associated` or `present` must be one for which the answer can be no.
    pub(crate) fn check_inquired(&self, inquiry: &str, subject: &Expr) -> Result<()> {
        let (needed, what) = match inquiry {
            "allocated" | "associated" => (Attributes::ALLOCATABLE | Attributes::POINTER, "allocatable or a pointer"),
            "present" => (Attributes::OPTIONAL, "an optional argument"),
            _ => return Ok(()),
        };
        if subject.leaf().and_then(|leaf| self.model[leaf].object()).is_none_or(|object| object.has(needed)) {
            return Ok(());
        }
        let message = format!("`{inquiry}` cannot take {}, which is not {what}", self.quote(subject));
        refuse(codes::INVALID, subject.span, message, "declare it so, or leave out the test")
    }

    pub(crate) fn check_pointer_type(&self, pointer: &Expr, target: &Expr) -> Result<()> {
        let is_fixed = |ty: Type| !matches!(ty, Type::Class(_) | Type::Unlimited | Type::Unknown);
        // Sequence types with the same components are one type.
        let are_derived = pointer.ty.definition().is_some() && target.ty.definition().is_some();
        if pointer.ty == target.ty || is_null(target) || are_derived || !is_fixed(pointer.ty) || !is_fixed(target.ty) {
            return Ok(());
        }
        let (wanted, found) = (self.model.type_name(pointer.ty), self.model.type_name(target.ty));
        let message = format!("a pointer to {wanted} cannot point at {}, which is {found}", self.quote(target));
        refuse(codes::INVALID, target.span, message, "give them one type, or use `c_f_pointer`")
    }

    pub(crate) fn check_left_out(&self, component: SymbolId) -> Result<()> {
        let has_default = |it: &Object| it.value.is_some() || it.initializer.is_some() || it.is_indirect();
        let object = self.object(component)?;
        if has_default(object) || self.model.has_component(object.ty, &has_default) {
            return Ok(());
        }
        self.invalid(format!("the constructor has no value for `{}`, which has no default", self.model[component].name))
    }

    pub(crate) fn check_cases(&self, scope: ScopeId, select: &ast::Select, selector: &Expr) -> Result<()> {
        if !matches!(selector.ty, Type::Integer(_) | Type::Logical(_) | Type::Character(_)) {
            let message = format!("{} is not an integer, a logical value or text", self.quote(selector));
            return refuse(codes::INVALID, selector.span, message, "choose with `if` instead");
        }
        let values = select.cases.iter().flat_map(|case| match &case.guard {
            ast::Guard::Values(values) if matches!(selector.ty, Type::Integer(_)) => &values[..],
            _ => &[],
        });
        let mut ranges = Vec::new();
        for value in values {
            let (start, end) = match &value.kind {
                ast::ExprKind::Range { start, end, .. } => (start.as_deref(), end.as_deref()),
                _ => (Some(value), Some(value)),
            };
            let limit = |written: Option<&ast::Expr>, open| {
                written.map_or(Some(open), |written| self.model.fold_integer(&self.model.resolve(scope, written)))
            };
            ranges
                .extend(limit(start, i64::MIN).zip(limit(end, i64::MAX)).map(|(start, end)| (start..=end, value.span)));
        }
        ranges.retain(|(range, _)| !range.is_empty());
        ranges.sort_by_key(|(range, _)| *range.start());
        match ranges.windows(2).find(|pair| pair[0].0.end() >= pair[1].0.start()) {
            Some([_, (range, span)]) => {
                refuse(codes::INVALID, *span, format!("two cases take the value {}", range.start()), "leave it to one")
            }
            _ => Ok(()),
        }
    }
}
