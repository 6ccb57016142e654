//! Array and structure constructors, and the implied loops that output and `data` lists share with them.

use crate::declare::Binding;
use crate::descriptor::is_null;
use crate::designator::is_designator;
use crate::prelude::*;
use crate::value::product;
use sema::{ArrayItem, ImpliedDo};

/// The most elements of one list item that are written out one by one.
const UNROLL_LIMIT: i64 = 4096;

impl Lowering<'_> {
    pub(crate) fn structure(&mut self, ty: Type, values: &[Option<Expr>]) -> Result<Value> {
        let record = self.temporary(ty, None, &[])?;
        self.initialise(&record)?;
        for (component, value) in self.components(ty).iter().zip(values) {
            let Some(value) = value else {
                self.check_left_out(*component)?;
                continue;
            };
            let (object, address) = self.component_address(&record, ty, *component)?;
            if object.has(Attributes::POINTER) || is_null(value) {
                self.point(address, object.shape.rank(), &[], value)?;
            } else if object.is_indirect() {
                let message = "a constructor in device code cannot fill an allocatable component";
                return refuse(
                    codes::UNSUPPORTED,
                    value.span,
                    message,
                    "make the component a pointer or give it a fixed size",
                );
            } else {
                let (target, value) = (self.declared_at(object, address)?, self.array(value)?);
                self.copy_elements(&Array::of(target, None), &value, None)?;
            }
        }
        self.load(&record)
    }

    pub(crate) fn array_constructor(&mut self, expr: &Expr, items: &[ArrayItem]) -> Result<Place> {
        let size = match self.model.constant_shape(expr).as_deref() {
            Some([size]) => Ir::i64(*size),
            _ => {
                let size = self.variable(Ir::i64(0));
                self.for_each_item(items, &mut |this, item| {
                    let count = if item.rank == 0 { Ir::i64(1) } else { product(&this.array(unfitted(item))?.extents) };
                    this.set(size, Ir::from(size).add_exact(count));
                    Ok(())
                })?;
                size.into()
            }
        };
        let length = match (expr.ty, self.model.constant_length(expr), items.first()) {
            (Type::Character(_), Some(length), _) => Some(Ir::i64(length)),
            (Type::Character(_), _, Some(ArrayItem::Value(first))) => match self.model.constant_length(first) {
                Some(length) => Some(Ir::i64(length)),
                None => self.array(first)?.length,
            },
            (Type::Character(_), ..) => return self.not_constant(expr),
            _ => None,
        };
        let result = self.temporary(expr.ty, length, &[size])?;
        let next = self.variable(Ir::i64(0));
        self.for_each_item(items, &mut |this, item| {
            let item = this.array(unfitted(item))?;
            this.for_each_index(&item.extents, &mut |this, indices| {
                let value = item.value(this, indices)?;
                this.store(&result.element(&[next.into()]), value)?;
                this.set(next, Ir::from(next).add_exact(Ir::i64(1)));
                Ok(())
            })
        })?;
        Ok(result)
    }

    /// Runs `visit` for each item, inside the implied loops around it.
    pub(crate) fn for_each_item(
        &mut self,
        items: &[ArrayItem],
        visit: &mut dyn FnMut(&mut Self, &Expr) -> Result<()>,
    ) -> Result<()> {
        items.iter().try_for_each(|item| match item {
            ArrayItem::Value(value) => visit(self, value),
            ArrayItem::Loop(implied) => {
                let (start, step, trips) = self.implied_range(implied)?;
                self.repeat(trips, |this, trip| {
                    let index = start.add_exact(trip.mul_exact(step));
                    this.with_index(implied.variable, index, |this| this.for_each_item(&implied.items, visit))
                })
            }
        })
    }

    fn implied_range(&mut self, implied: &ImpliedDo) -> Result<(Ir, Ir, Ir)> {
        let (start, end) = (self.wide_index(&implied.start)?, self.wide_index(&implied.end)?);
        let step = implied.step.as_ref().map_or(Ok(Ir::i64(1)), |step| self.wide_index(step))?;
        let trips = self.extent(start.clone(), end, step.clone());
        Ok((start, step, trips))
    }

    /// Runs `build` with `symbol` standing for `value`, and leaves the variable of that name alone.
    pub(crate) fn with_index(
        &mut self,
        symbol: SymbolId,
        value: Ir,
        build: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let place = self.registers(&self.model[symbol].name, self.object(symbol)?.ty)?;
        self.store(&place, Value::Number(value))?;
        self.with_binding(symbol, Binding::Place(place.protected(Protection::LoopIndex)), build)
    }

    pub(crate) fn with_binding(
        &mut self,
        symbol: SymbolId,
        binding: Binding,
        build: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let outer = self.frame.bindings.insert(symbol, binding);
        let result = build(self);
        match outer {
            Some(outer) => self.frame.bindings.insert(symbol, outer),
            None => self.frame.bindings.remove(&symbol),
        };
        result
    }

    /// Whether [`Self::for_each_unrolled`] takes this item.
    pub(crate) fn can_unroll(&mut self, item: &Expr) -> bool {
        self.nested(|this| this.for_each_unrolled(item, &mut |_, _, _| Ok(()))).is_ok()
    }

    /// Calls `visit` now for each element of an item of an output or `data` list, with its type.
    pub(crate) fn for_each_unrolled(
        &mut self,
        item: &Expr,
        visit: &mut dyn FnMut(&mut Self, Operand, Type) -> Result<()>,
    ) -> Result<()> {
        if let ExprKind::Array(items) = &item.kind {
            return self.unroll_items(items, item, visit);
        }
        let array = if is_designator(item) { self.designated(item)? } else { self.array(item)? };
        for position in 0..self.unrolled_count(product(&array.extents), item)? {
            let indices = self.indices_at(Ir::i64(position), &array.extents);
            let element = array.operand(self, &indices)?;
            visit(self, element, item.ty)?;
        }
        Ok(())
    }

    fn unroll_items(
        &mut self,
        items: &[ArrayItem],
        whole: &Expr,
        visit: &mut dyn FnMut(&mut Self, Operand, Type) -> Result<()>,
    ) -> Result<()> {
        items.iter().try_for_each(|item| match item {
            ArrayItem::Value(value) => self.for_each_unrolled(unfitted(value), visit),
            ArrayItem::Loop(implied) => {
                let (start, step, trips) = self.implied_range(implied)?;
                (0..self.unrolled_count(trips, whole)?).try_for_each(|trip| {
                    let index = start.clone().add_exact(step.clone().mul_exact(Ir::i64(trip)));
                    self.with_index(implied.variable, index, |this| this.unroll_items(&implied.items, whole, visit))
                })
            }
        })
    }

    fn unrolled_count(&self, count: Ir, item: &Expr) -> Result<i64> {
        count.as_int().filter(|count| *count <= UNROLL_LIMIT).map_or_else(
            || {
                let message = format!("the size of {} must be a constant up to {UNROLL_LIMIT} here", self.quote(item));
                refuse(codes::NOT_CONSTANT, item.span, message, "write a `do` loop over its elements")
            },
            Ok,
        )
    }
}

/// An item without the substring that stands for a constructor's length, which storing it applies.
fn unfitted(item: &Expr) -> &Expr {
    match &item.kind {
        ExprKind::Substring { base, .. } if base.span == item.span => base,
        _ => item,
    }
}
