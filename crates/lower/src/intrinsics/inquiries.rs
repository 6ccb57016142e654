//! Functions that ask about shape, length, presence or association.

use super::Reference;
use crate::designator::is_designator;
use crate::prelude::*;
use crate::value::product;

impl Lowering<'_> {
    pub(super) fn inquiry<'e>(&mut self, reference: Reference<'e>) -> Result<Option<Array<'e>>> {
        let (name, ty) = (reference.name, reference.expr.ty);
        let Some(subject) = reference.arguments.iter().flatten().next() else { return Ok(None) };
        self.check_inquired(name, subject)?;
        let asks_host = matches!(name, "size" | "lbound" | "ubound" | "len" | "allocated" | "associated")
            && reference.expr.rank == 0
            && self.is_host_data(subject)
            && reference.arguments[1..].iter().flatten().all(|argument| self.model.fold(argument).is_some());
        if asks_host {
            return Ok(Some(Array::scalar(self.pass_value(reference.expr)?, ty)));
        }
        let answer = match name {
            "size" | "shape" | "lbound" | "ubound" => return self.bounds_inquiry(reference, subject).map(Some),
            "present" => self.present(subject)?,
            "allocated" => self.associated(subject, None)?,
            "associated" => self.associated(subject, reference.optional(1))?,
            "is_contiguous" => {
                let place = self.place(subject)?;
                self.test_contiguous(&place)?
            }
            "len" | "storage_size" | "sizeof" => {
                self.check_types(reference, if name == "len" { "c i" } else { "irzlcd" })?;
                let array = self.inquired(subject)?;
                let bytes = self.element_bytes(array.ty, &array.length)?;
                bytes.mul_exact(match name {
                    "len" => Ir::i64(1),
                    "storage_size" => Ir::i64(8),
                    _ => product(&array.extents),
                })
            }
            "loc" => {
                let address = self.address_of(subject)?;
                self.reinterpret(address, IrType::I64)
            }
            "c_loc" => return Ok(Some(Array::scalar(self.c_address(subject, ty)?, ty))),
            "c_associated" => {
                let address = self.c_pointer_value(subject)?;
                let other = reference.optional(1).map_or(Ok(address.clone()), |other| self.c_pointer_value(other))?;
                address.clone().differs(Ir::null()) & address.equals(other)
            }
            _ => return Ok(None),
        };
        Ok(Some(Array::scalar(self.convert(Value::Number(answer), ty)?, ty)))
    }

    /// The subject of an inquiry, whose elements are not read.
    fn inquired<'e>(&mut self, subject: &'e Expr) -> Result<Array<'e>> {
        match subject.whole() {
            Some(_) => Ok(Array::of(self.place(subject)?, None)),
            None if is_designator(subject) => self.designated(subject),
            None => self.array(subject),
        }
    }

    fn bounds_inquiry<'e>(&mut self, reference: Reference<'e>, subject: &'e Expr) -> Result<Array<'e>> {
        let (name, ty) = (reference.name, reference.expr.ty);
        if subject.rank == 0 && name != "shape" {
            return self.refuse_argument(name, subject);
        }
        let dim = reference.optional(1).filter(|_| name != "shape");
        let constant = dim.filter(|dim| self.model.fold_integer(dim).is_some());
        let constant = constant.map(|dim| self.dimension(dim, subject.rank.into())).transpose()?;
        if name != "lbound" && (dim.is_none() || constant.is_some_and(|dim| dim + 1 == usize::from(subject.rank))) {
            self.check_has_size(subject)?;
        }
        let bounds = self.inquired(subject)?.bounds().into_iter().map(|(lower, extent)| {
            let has_own_bounds = Ir::bool(subject.whole().is_some()) & extent.clone().greater(Ir::i64(0));
            let lower = Ir::select(has_own_bounds, lower, Ir::i64(1));
            match name {
                "lbound" => lower,
                "ubound" => lower.sub_exact(Ir::i64(1)).add_exact(extent),
                _ => extent,
            }
        });
        let answers: Vec<Ir> = bounds.collect();
        let answer = match dim {
            None if name == "size" => product(&answers),
            None => return self.integer_vector(answers, ty),
            Some(dim) => {
                let dim = self.wide_index(dim)?;
                let choices = answers.into_iter().zip(1..);
                choices.fold(Ir::i64(0), |other, (answer, number)| {
                    Ir::select(dim.clone().equals(Ir::i64(number)), answer, other)
                })
            }
        };
        Ok(Array::scalar(self.convert(Value::Number(answer), ty)?, ty))
    }
}
