//! Functions that rearrange arrays or reinterpret data. Most only map indices, and copy nothing.

use super::{Reference, inserted, removed};
use crate::array::{conforming, holds, linear_position};
use crate::prelude::*;
use crate::value::{is_number, product};
use ir::ReduceOp;

impl Lowering<'_> {
    pub(super) fn transformation<'e>(&mut self, reference: Reference<'e>) -> Result<Option<Array<'e>>> {
        let ty = reference.expr.ty;
        Ok(Some(match reference.name {
            "transpose" => {
                let matrix = self.ranked(reference, 0, 2..=2)?;
                let extents = matrix.extents.iter().rev().cloned().collect();
                Array::computed(ty, extents, &[&matrix.clone()], move |this, at| {
                    matrix.value(this, &[at[1].clone(), at[0].clone()])
                })
            }
            "spread" => {
                let source = self.array(reference.required(0)?)?;
                let copies = self.wide_index(reference.required(2)?)?.max(Ir::i64(0));
                let copies = self.share(copies);
                self.along(reference.required(1)?, source.extents.len() + 1, &|_, dim| {
                    let (extents, own) = (inserted(&source.extents, dim, copies.clone()), source.clone());
                    Ok(Array::computed(ty, extents, &[&source], move |this, at| own.value(this, &removed(at, dim))))
                })?
            }
            "matmul" => self.matrix_product(reference)?,
            "reshape" => self.reshape(reference)?,
            "cshift" | "eoshift" => self.shift(reference)?,
            "pack" => self.pack(reference)?,
            "unpack" => self.unpack(reference)?,
            "transfer" => self.transfer(reference)?,
            "trim" | "repeat" => {
                let text = self.scalar(reference.required(0)?)?;
                let text = self.text(text)?;
                let text = match reference.optional(1) {
                    None => Text { length: self.trimmed_length(&text)?, ..text },
                    Some(copies) => {
                        let copies = self.wide_index(copies)?;
                        self.repeat_text(&text, copies)?
                    }
                };
                Array::scalar(Value::Text(text), ty)
            }
            _ => return self.hinted_load(reference),
        }))
    }

    /// An argument that must have one of these ranks.
    fn ranked<'e>(
        &mut self,
        reference: Reference<'e>,
        position: usize,
        ranks: std::ops::RangeInclusive<u8>,
    ) -> Result<Array<'e>> {
        let argument = reference.required(position)?;
        if ranks.contains(&argument.rank) {
            self.array(argument)
        } else {
            self.refuse_argument(reference.name, argument)
        }
    }

    fn matrix_product<'e>(&mut self, reference: Reference<'e>) -> Result<Array<'e>> {
        self.check_types(reference, "irzl")?;
        let left = self.ranked(reference, 0, 1..=2)?;
        let right = self.ranked(reference, 1, if left.extents.len() == 1 { 2..=2 } else { 1..=2 })?;
        // Each element is used many times, so a product within a product is computed once.
        let mut settled = |operand: Array<'e>, position| {
            let nested = reference
                .required(position)?
                .find(&mut |part| matches!(part.kind, ExprKind::Intrinsic { name: "matmul", .. }));
            if nested.is_some() { Ok(Array::of(self.snapshot(&operand)?, None)) } else { Ok(operand) }
        };
        let (left, right) = (settled(left, 0)?, settled(right, 1)?);
        let (ty, rows) = (reference.expr.ty, left.extents.len() - 1);
        let inner = conforming(reference.expr.span, &left.extents[rows], &right.extents[0])?;
        let extents = [&left.extents[..rows], &right.extents[1..]].concat();
        let op = if matches!(ty, Type::Logical(_)) { ReduceOp::Or } else { ReduceOp::Add };
        Ok(Array::computed(ty, extents, &[&left.clone(), &right.clone()], move |this, at| {
            let total = this.accumulator(op, ty)?;
            this.repeat(inner.clone(), |this, k| {
                let first = left.value(this, &inserted(&at[..rows], rows, k.clone()))?;
                let second = right.value(this, &inserted(&at[rows..], 0, k))?;
                let term = this.multiply(first, second, ty)?;
                this.accumulate(op, &total, term)
            })?;
            this.load(&total)
        }))
    }

    fn reshape<'e>(&mut self, reference: Reference<'e>) -> Result<Array<'e>> {
        let (source, pad) = (self.ranked(reference, 0, 1..=15)?, self.optional_array(reference.optional(2))?);
        let extents = self.integer_elements(reference.required(1)?, reference.expr.rank)?;
        let mut order: Vec<usize> = (0..extents.len()).collect();
        if let Some(given) = reference.optional(3) {
            let dimensions = self.integer_elements(given, reference.expr.rank)?;
            let position =
                |dimension: &usize| dimensions.iter().position(|given| given.as_int() == Some(*dimension as i64 + 1));
            if order.iter().any(|dimension| position(dimension).is_none()) {
                return Err(
                    codes::NOT_CONSTANT.error(given.span, "`order` must be a constant permutation of the dimensions")
                );
            }
            order.sort_by_key(position);
        }
        let sources: Vec<Array> = [source.clone()].into_iter().chain(pad.clone()).collect();
        let (ty, shape) = (reference.expr.ty, extents.clone());
        Ok(Array::computed(ty, extents, &sources.iter().collect::<Vec<_>>(), move |this, at| {
            let permuted = |items: &[Ir]| order.iter().map(|dimension| items[*dimension].clone()).collect::<Vec<_>>();
            let position = this.share(linear_position(&permuted(at), &permuted(&shape)));
            let Some(pad) = &pad else { return this.nth_element(&source, position) };
            let size = product(&source.extents);
            this.either(
                (source.ty, source.length.clone()),
                position.clone().less(&size),
                |this| this.nth_element(&source, position.clone()),
                |this| this.nth_element(pad, position.clone().sub_exact(&size) % product(&pad.extents)),
            )
        }))
    }

    /// The elements of a vector of this size, as constants where they are.
    fn integer_elements(&mut self, vector: &Expr, size: u8) -> Result<Vec<Ir>> {
        if let Some(sema::Value::Array { elements, .. }) = self.model.fold(vector) {
            return Ok(elements.iter().map(|element| Ir::i64(element.as_integer().unwrap_or(0))).collect());
        }
        let array = self.array(vector)?;
        let elements = (0..size).map(|index| {
            let element = array.number(self, &[Ir::i64(index.into())])?;
            Ok(self.hold(self.widen(element)))
        });
        elements.collect()
    }

    /// The element at a position from 0 in array element order.
    fn nth_element(&mut self, array: &Array, position: Ir) -> Result<Value> {
        if let Some(place @ Place { pitch: Some(pitch), .. }) = &array.place {
            return self.load(&place.element(&[]).moved(|first| first.offset(position.mul_exact(pitch))));
        }
        let indices = self.indices_at(position, &array.extents);
        array.value(self, &indices)
    }

    /// One of two values of this type and length, of which only that one is evaluated.
    pub(crate) fn either(
        &mut self,
        (ty, length): (Type, Option<Ir>),
        condition: Ir,
        first: impl FnOnce(&mut Self) -> Result<Value>,
        second: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let result = if is_number(ty) { self.registers("", ty)? } else { self.temporary(ty, length, &[])? };
        self.branch(
            condition,
            |this| first(this).and_then(|value| this.store(&result, value)),
            |this| second(this).and_then(|value| this.store(&result, value)),
        )?;
        self.load(&result)
    }

    fn shift<'e>(&mut self, reference: Reference<'e>) -> Result<Array<'e>> {
        let circular = reference.name == "cshift";
        let (source, shifts) = (self.ranked(reference, 0, 1..=15)?, self.array(reference.required(1)?)?);
        let boundary = match self.optional_array(reference.optional(2).filter(|_| !circular))? {
            Some(boundary) => boundary,
            None if source.length.is_some() => Array::scalar(Value::Text(self.constant_text("")), source.ty),
            None => Array::scalar(Value::Number(Ir::i32(0)), source.ty),
        };
        let (rank, sources) = (source.extents.len(), [source, shifts, boundary]);
        match reference.optional(if circular { 2 } else { 3 }) {
            Some(dim) => self.along(dim, rank, &|_, dim| Ok(Self::shifted(&sources, dim, circular))),
            None => Ok(Self::shifted(&sources, 0, circular)),
        }
    }

    fn shifted<'e>(sources: &[Array<'e>; 3], dim: usize, circular: bool) -> Array<'e> {
        let [source, shifts, boundary] = sources.clone();
        Array::computed(source.ty, source.extents.clone(), &sources.each_ref(), move |this, at| {
            let (across, extent) = (removed(at, dim), &source.extents[dim]);
            let shift = shifts.number(this, &across)?;
            let index = this.share(this.widen(shift).add_exact(&at[dim]));
            if circular {
                let remainder = this.share(index % extent);
                let index =
                    Ir::select(remainder.clone().less(Ir::i64(0)), remainder.clone().add_exact(extent), remainder);
                return source.value(this, &inserted(&across, dim, index));
            }
            this.either(
                (source.ty, source.length.clone()),
                Ir::compare(ir::CompareOp::UnsignedLt, &index, extent),
                |this| source.value(this, &inserted(&across, dim, index.clone())),
                |this| boundary.value(this, &across),
            )
        })
    }

    /// Runs `visit` for each element under the mask, with the number of those before it. Gives their count.
    fn for_each_selected(
        &mut self,
        extents: &[Ir],
        mask: &Array,
        mut visit: impl FnMut(&mut Self, &[Ir], Ir) -> Result<()>,
    ) -> Result<Ir> {
        let count = self.variable(Ir::i64(0));
        self.for_each_index(extents, &mut |this, indices| {
            let selected = holds(this, Some(mask), indices)?;
            this.when(selected, |this| {
                visit(this, indices, count.into())?;
                this.set(count, Ir::from(count).add_exact(Ir::i64(1)));
                Ok(())
            })
        })?;
        Ok(count.into())
    }

    fn pack<'e>(&mut self, reference: Reference<'e>) -> Result<Array<'e>> {
        self.check_types(reference, "irzlcd l irzlcd")?;
        let (source, mask) = (self.ranked(reference, 0, 1..=15)?, self.array(reference.required(1)?)?);
        let extents = self.common_extents(reference.expr.span, &[&source, &mask])?;
        let mut result = match reference.optional(2) {
            Some(_) => self.ranked(reference, 2, 1..=1).and_then(|vector| self.snapshot(&vector))?,
            None => self.temporary(source.ty, source.length.clone(), &[product(&extents)])?,
        };
        let count = self.for_each_selected(&extents, &mask, |this, indices, count| {
            let element = source.value(this, indices)?;
            this.store(&result.element(&[count]), element)
        })?;
        if reference.optional(2).is_none() {
            result.dims[0].extent = count;
        }
        Ok(Array::of(result, None))
    }

    fn unpack<'e>(&mut self, reference: Reference<'e>) -> Result<Array<'e>> {
        self.check_types(reference, "irzlcd l irzlcd")?;
        let (vector, mask) = (self.ranked(reference, 0, 1..=1)?, self.ranked(reference, 1, 1..=15)?);
        let (field, result) =
            (self.array(reference.required(2)?)?, self.temporary(vector.ty, vector.length.clone(), &mask.extents)?);
        self.copy_elements(&Array::of(result.clone(), None), &field, None)?;
        self.for_each_selected(&mask.extents, &mask, |this, indices, count| {
            let element = vector.value(this, &[count])?;
            this.store(&result.element(indices), element)
        })?;
        Ok(Array::of(result, None))
    }

    fn transfer<'e>(&mut self, reference: Reference<'e>) -> Result<Array<'e>> {
        let (source, mold, ty) = (self.array(reference.required(0)?)?, reference.required(1)?, reference.expr.ty);
        let is_plain = |ty| matches!(ty, Type::Integer(_) | Type::Real(_));
        if reference.expr.rank == 0
            && source.extents.is_empty()
            && is_plain(ty)
            && is_plain(source.ty)
            && ty.kind() == source.ty.kind()
        {
            let value = source.number(self, &[])?;
            return Ok(Array::scalar(Value::Number(self.reinterpret(value, self.stored_type(ty)?)), ty));
        }
        let length = if matches!(ty, Type::Character(_)) { self.array(mold)?.length } else { None };
        let element_bytes = self.element_bytes(ty, &length)?;
        let source_bytes = self.element_bytes(source.ty, &source.length)?.mul_exact(product(&source.extents));
        let extents = match reference.optional(2) {
            Some(size) => vec![self.wide_index(size)?.max(Ir::i64(0))],
            None if mold.rank == 0 => Vec::new(),
            None => vec![
                source_bytes.clone().add_exact(&element_bytes).sub_exact(Ir::i64(1))
                    / element_bytes.clone().max(Ir::i64(1)),
            ],
        };
        let align = self.layout(ty)?.align.max(self.layout(source.ty)?.align);
        let memory = self.scratch(source_bytes.max(element_bytes.mul_exact(product(&extents))), align);
        let as_source = self.dense(source.ty, source.length.clone(), memory.clone(), &source.extents)?;
        self.copy_elements(&Array::of(as_source, None), &source, None)?;
        Ok(Array::of(self.dense(ty, length, memory, &extents)?, None))
    }
}
