//! Implicit typing, and names that only their use declares.

use super::Analyzer;
use super::declarations::unit_length;
use crate::*;
use kilnfort_syntax::ast::{self, ExprKind as Syntax, ImplicitRule, Name, TypeSpecKind};

impl Analyzer<'_> {
    pub(super) fn implicit_rules(&mut self, scope: ScopeId, rules: &[ImplicitRule]) {
        for rule in rules {
            let ty = self.model.resolve_type(scope, &rule.type_spec);
            let length = match &rule.type_spec.kind {
                TypeSpecKind::Character { length: Some(length), .. } => Some(self.length(scope, length)),
                TypeSpecKind::Character { .. } => Some(unit_length(&rule.type_spec)),
                _ => None,
            };
            for index in rule.letters.iter().flat_map(|&(first, last)| first..=last).filter_map(letter_index) {
                self.model.scopes[scope].implicit[index] = Some((ty, length.clone()));
            }
        }
    }

    fn implicit_type(&self, scope: ScopeId, name: &str) -> (Type, Option<Length>) {
        let Some(index) = name.chars().next().and_then(letter_index) else { return (Type::Unknown, None) };
        for scope in self.model.enclosing_scopes(scope) {
            if let Some(rule) = &self.model[scope].implicit[index] {
                return rule.clone();
            }
            if matches!(self.model[scope].kind, ScopeKind::InterfaceBody | ScopeKind::Submodule) {
                break;
            }
        }
        let is_integer = name.starts_with(|first| ('i'..='n').contains(&first));
        (
            if is_integer {
                Type::Integer(self.options.default_integer)
            } else {
                Type::Real(self.options.default_real)
            },
            None,
        )
    }

    /// Types a variable that no declaration has.
    pub(super) fn type_implicitly(&mut self, symbol: SymbolId) {
        let Symbol { name, scope, kind: SymbolKind::Object(object), .. } = &self.model[symbol] else { return };
        if object.has(Attributes::EXPLICITLY_TYPED) || object.ty != Type::Unknown {
            return;
        }
        let (ty, length) = self.implicit_type(*scope, name);
        self.edit_object(symbol, |object| {
            (object.ty, object.length) = (ty, length);
            object.attributes |= Attributes::IMPLICITLY_TYPED;
        });
    }

    /// What `name` means as a variable, declaring it in the enclosing unit if nothing has.
    pub(super) fn variable(&mut self, scope: ScopeId, name: &Name) -> Option<SymbolId> {
        let visible = self.model.lookup(scope, &name.text);
        if visible.is_some()
            || self.model.has_unknown_names(scope)
            || self.implicit_type(scope, &name.text).0 == Type::Unknown
        {
            return visible;
        }
        let symbol = self.local(self.model.enclosing_unit(scope), name);
        self.type_implicitly(symbol);
        Some(symbol)
    }

    /// A construct's own scalar, of type `ty` or else that of the variable it hides.
    pub(super) fn namesake(&mut self, scope: ScopeId, name: &Name, role: Role, ty: Option<Type>) -> SymbolId {
        let hidden = self.model.lookup(scope, &name.text).and_then(|hidden| self.model[hidden].object());
        let (ty, length) = match (ty, hidden) {
            (Some(ty), _) => (ty, None),
            (None, Some(hidden)) => (hidden.ty, hidden.length.clone()),
            (None, None) => self.implicit_type(scope, &name.text),
        };
        self.declare(scope, name, SymbolKind::Object(Box::new(Object { ty, length, role, ..Object::default() })))
    }

    pub(super) fn declare_loop_variables_in(&mut self, scope: ScopeId, expr: &ast::Expr) {
        match &expr.kind {
            Syntax::ImpliedDo { range, .. } if range.variable.text == ast::REPEAT_COUNTER => {
                self.namesake(scope, &range.variable, Role::Index, Some(Type::Integer(8)));
            }
            Syntax::ImpliedDo { range, .. } => _ = self.variable(scope, &range.variable),
            _ => {}
        }
        expr.children().into_iter().for_each(|child| self.declare_loop_variables_in(scope, child));
    }

    pub(super) fn declare_names_in(&mut self, scope: ScopeId, expr: &ast::Expr) {
        match &expr.kind {
            Syntax::Name(name) => _ = self.variable(scope, name),
            Syntax::ImpliedDo { range, .. } => _ = self.variable(scope, &range.variable),
            Syntax::Apply { base, arguments } => {
                if let Some(name) = name_in(base) {
                    let is_substring =
                        arguments.iter().any(|argument| matches!(argument.value.kind, Syntax::Range { .. }));
                    if !is_substring {
                        self.declare_callee(scope, name, true);
                    }
                    return arguments.iter().for_each(|argument| self.declare_names_in(scope, &argument.value));
                }
            }
            _ => {}
        }
        expr.children().into_iter().for_each(|child| self.declare_names_in(scope, child));
    }

    /// Declares an external procedure, unless `name(...)` means something else.
    pub(super) fn declare_callee(&mut self, scope: ScopeId, name: &Name, is_function: bool) {
        let is_intrinsic = intrinsics::find(&name.text, self.model.is_device_code(scope))
            .is_some_and(|intrinsic| intrinsic.is_function() == is_function);
        let visible = self.model.lookup(scope, &name.text);
        let symbol = match visible {
            Some(symbol) => symbol,
            None if is_intrinsic || self.model.has_unknown_names(scope) => return,
            None => self.local(self.model.enclosing_unit(scope), name),
        };
        let is_scalar =
            |object: &Object| matches!((&object.shape, &object.role), (Shape::Scalar, Role::Variable | Role::Dummy));
        let in_a_module = self.model.home_module(symbol).is_some();
        if self.model[symbol].object().is_some_and(is_scalar) && !in_a_module {
            self.make_procedure(symbol, if is_intrinsic { Origin::Intrinsic } else { Origin::External });
            let is_device_built_in = is_intrinsic && intrinsics::find(&name.text, false).is_none();
            if visible.is_some() && !is_device_built_in {
                self.edit_procedure(symbol, |procedure| procedure.attributes |= Attributes::KNOWN_BY_USE);
            }
        }
        let implied = self.implicit_type(scope, &name.text).0;
        self.edit_procedure(symbol, |procedure| {
            if is_function && procedure.interface.is_none() {
                procedure.implicit_result.get_or_insert(implied);
            }
        });
    }
}

fn letter_index(letter: char) -> Option<usize> {
    letter.is_ascii_lowercase().then(|| letter as usize - 'a' as usize)
}
