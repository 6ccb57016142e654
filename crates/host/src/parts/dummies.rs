//! The dummies that stand for variables in a part.
//!
//! Each has the name, bounds and attributes of its variable, and takes it without a copy, since it may be on the device.
//! All are targets, because two may be the same data.

use super::access::{Access, Site};
use crate::storage::{self, Storage};
use crate::{spelling, views};
use kilnfort_sema::{Attributes, Bounds, Expr, Length, Object, Role, Shape, SymbolId, Type};
use kilnfort_syntax::ast::Intent;

fn is_polymorphic(ty: Type) -> bool {
    matches!(ty, Type::Class(_) | Type::Unlimited)
}

impl Site<'_, '_> {
    pub(super) fn pass_variable(&self, name: &str, symbol: SymbolId, access: &mut Access) -> Option<()> {
        let model = self.rewriter.model;
        let object = model[symbol].object().filter(|object| self.passes_intact(symbol, object))?;
        let is_allocatable = object.has(Attributes::ALLOCATABLE) || storage::storage(model, symbol) == Storage::Local;
        let shape = match is_allocatable || object.is_indirect() {
            true => spelling::deferred_shape(object.shape.rank()),
            false => self.pass_bounds(name, object, access)?,
        };
        let needs_intent = self.parts.current.is_pure && !object.has(Attributes::POINTER);
        let is_input = object.intent == Some(Intent::In) || (needs_intent && !self.may_change_in_pure_code(symbol));
        let attributes = [
            (is_allocatable, ", allocatable"),
            (object.has(Attributes::POINTER), ", pointer"),
            (!object.has(Attributes::POINTER), ", target"),
            (object.has(Attributes::CONTIGUOUS), ", contiguous"),
            (object.has(Attributes::OPTIONAL), ", optional"),
            (is_input, ", intent(in)"),
            (needs_intent && !is_input, ", intent(inout)"),
        ];
        let attributes: String = attributes.into_iter().filter_map(|(holds, text)| holds.then_some(text)).collect();
        self.pass(name, object.ty, &attributes, &shape, access)
    }

    fn may_change_in_pure_code(&self, symbol: SymbolId) -> bool {
        let model = self.rewriter.model;
        let Some(object) = model[symbol].object() else { return false };
        let is_local = model.enclosing_unit(model[symbol].scope) == model.enclosing_unit(self.scope);
        match &object.role {
            _ if self.parts.current.loop_variables.contains(&model[symbol].name) => false,
            Role::Associate(selector) => {
                model.is_variable(selector) && selector.root().is_some_and(|root| self.may_change_in_pure_code(root))
            }
            Role::Variable | Role::Dummy | Role::Result => is_local && object.intent != Some(Intent::In),
            _ => false,
        }
    }

    /// For the pointer that a loop has bound to static data.
    pub(super) fn pass_pointer_to(&self, name: &str, symbol: SymbolId, access: &mut Access) -> Option<()> {
        let object = self.rewriter.model[symbol].object()?;
        let rank = object.shape.rank();
        let attributes = if rank > 0 { ", pointer, contiguous" } else { ", pointer" };
        self.pass(name, object.ty, attributes, &spelling::deferred_shape(rank), access)
    }

    fn pass(&self, name: &str, ty: Type, attributes: &str, shape: &str, access: &mut Access) -> Option<()> {
        let ty = self.spell_type(ty, "*", access)?;
        access.declarations.push(format!("{ty}{attributes} :: {name}{shape}"));
        access.arguments.push((name.into(), name.into()));
        Some(())
    }

    /// Leaves out what gfortran would copy, or describe wrongly.
    fn passes_intact(&self, symbol: SymbolId, object: &Object) -> bool {
        let is_optional = object.has(Attributes::OPTIONAL);
        let is_awkward = object.has(Attributes::VOLATILE | Attributes::ASYNCHRONOUS)
            || matches!(object.length, Some(Length::Deferred))
            || matches!(object.shape, Shape::AssumedRank)
            || (is_optional && object.has(Attributes::VALUE))
            || (is_polymorphic(object.ty) && (is_optional || (object.shape.rank() > 0 && !object.is_indirect())))
            || self.rewriter.component_pointers.contains(&symbol);
        !is_awkward
            && match &object.role {
                Role::Variable | Role::Dummy | Role::Result | Role::Common(_) => true,
                Role::Associate(selector) => {
                    !matches!(object.ty, Type::Character(_)) && self.has_whole_strides(selector)
                }
                _ => false,
            }
    }

    /// Whether the elements of a selector lie a whole number of elements apart.
    fn has_whole_strides(&self, selector: &Expr) -> bool {
        let model = self.rewriter.model;
        let Some(leaf) = selector.leaf().filter(|_| selector.rank > 0) else { return true };
        std::ptr::eq(views::ranked_part(selector), selector)
            && !is_polymorphic(selector.ty)
            && !self.rewriter.component_pointers.contains(&leaf)
            && match model[leaf].object().map(|object| &object.role) {
                Some(Role::Associate(outer)) => self.has_whole_strides(outer),
                _ => true,
            }
    }

    /// Passes the bounds that are not constant, and returns the dummy's shape.
    fn pass_bounds(&self, name: &str, object: &Object, access: &mut Access) -> Option<String> {
        let model = self.rewriter.model;
        if let Some(shape) = spelling::constant_shape(model, object) {
            return Some(shape);
        }
        let has_extents = match &object.role {
            Role::Associate(selector) => model.is_contiguous(selector),
            _ => !matches!(object.shape, Shape::AssumedShape(_)),
        };
        let mut inquire = |inquiry: &str, dimension: u8| {
            (!spelling::may_be_shadowed(model, self.scope, inquiry)).then(|| {
                let dummy = format!("kf__bound{}", access.arguments.len());
                access.declarations.push(format!("integer(8), value :: {dummy}"));
                // gfortran 12 drops the kind when it replaces `lbound` by a declared bound.
                access.arguments.push((dummy.clone(), format!("{inquiry}({name}, {}, kind=8) + 0_8", dimension + 1)));
                dummy
            })
        };
        let rank = object.shape.rank();
        let dimensions = (0..rank).map(|d| {
            let lower = match object.shape.bounds().get(usize::from(d)) {
                Some(Bounds { lower: None, .. }) => "1".into(),
                _ => inquire("lbound", d)?,
            };
            Some(match object.shape {
                Shape::AssumedSize(_) if d + 1 == rank => format!("{lower}:*"),
                _ if has_extents => format!("{lower}:{lower} + {} - 1", inquire("size", d)?),
                _ => format!("{lower}:"),
            })
        });
        Some(spelling::subscripts(dimensions.collect::<Option<Vec<_>>>()?))
    }
}
