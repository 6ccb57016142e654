//! Intrinsics that ask about a type or shape, and so may be constant when their argument is not.

use super::{Folder, argument};
use crate::Value::{Character, Integer, Real};
use crate::*;

/// Each real kind with its decimal precision, decimal range, binary digits and greatest exponent.
const REAL_KINDS: [(u8, [i64; 4]); 4] =
    [(4, [6, 37, 24, 128]), (8, [15, 307, 53, 1024]), (10, [18, 4931, 64, 16384]), (16, [33, 4931, 113, 16384])];
/// Each integer kind with its decimal range.
const INTEGER_KINDS: [(u8, i64); 5] = [(1, 2), (2, 4), (4, 9), (8, 18), (16, 38)];

impl<'a> Folder<'a> {
    pub(super) fn inquiry(self, name: &str, arguments: &'a [Option<Expr>], ty: Type) -> Option<Value> {
        let first = argument(arguments, 0);
        let number = match name {
            "null" => return Some(Value::Null),
            "new_line" => return Some(Character("\n".into())),
            "huge" | "tiny" | "epsilon" => return limit(name, ty),
            "shape" | "lbound" | "ubound" => return self.per_dimension(name, first?, arguments),
            "int_ptr_kind" => 8,
            "selected_int_kind" => {
                let range = self.integer(first?)?;
                INTEGER_KINDS.iter().find(|(_, most)| range <= *most).map_or(-1, |&(kind, _)| kind.into())
            }
            "selected_real_kind" => {
                selected_real_kind(self.integer_or(first, 0)?, self.integer_or(argument(arguments, 1), 0)?)
            }
            "len" => self.model.constant_length(first?)?,
            "size" => {
                let shape = self.model.constant_shape(first?).filter(|shape| !shape.is_empty())?;
                match argument(arguments, 1) {
                    Some(dim) => *shape.get(usize::try_from(self.integer(dim)?).ok()?.checked_sub(1)?)?,
                    None => shape.into_iter().try_fold(1, i64::checked_mul)?,
                }
            }
            "storage_size" => self.element_bytes(first?)?.checked_mul(8)?,
            "sizeof" => self
                .model
                .constant_shape(first?)?
                .into_iter()
                .try_fold(self.element_bytes(first?)?, i64::checked_mul)?,
            _ => of_type(name, first?.ty)?,
        };
        Some(Integer(number.into()))
    }

    fn element_bytes(self, expr: &Expr) -> Option<i64> {
        let count = if matches!(expr.ty, Type::Character(_)) { self.model.constant_length(expr)? } else { 1 };
        i64::try_from(self.model.layout(expr.ty)?.bytes).ok()?.checked_mul(count)
    }

    fn per_dimension(self, name: &str, array: &Expr, arguments: &'a [Option<Expr>]) -> Option<Value> {
        let extents = self.model.constant_shape(array)?;
        let lowers = self.model.constant_lower_bounds(array)?;
        let values = extents.into_iter().zip(lowers).map(|(extent, lower)| {
            let lower = if extent == 0 { 1 } else { i128::from(lower) };
            Integer(match name {
                "lbound" => lower,
                "ubound" => lower + i128::from(extent) - 1,
                _ => extent.into(),
            })
        });
        let mut values = values;
        match argument(arguments, 1).filter(|_| name != "shape") {
            Some(dim) => values.nth(usize::try_from(self.integer(dim)?).ok()?.checked_sub(1)?),
            None => Some(Value::vector(values.collect())),
        }
    }
}

fn selected_real_kind(precision: i64, range: i64) -> i64 {
    let fitting = REAL_KINDS.iter().find(|(_, facts)| precision <= facts[0] && range <= facts[1]);
    let (_, widest) = REAL_KINDS[REAL_KINDS.len() - 1];
    fitting.map_or(-i64::from(precision > widest[0]) - 2 * i64::from(range > widest[1]), |&(kind, _)| kind.into())
}

fn of_type(name: &str, ty: Type) -> Option<i64> {
    let kind = ty.kind()?;
    let facts = REAL_KINDS.iter().find(|(real, _)| *real == kind).map(|(_, facts)| facts);
    Some(match (name, ty) {
        ("kind", _) => kind.into(),
        ("radix", _) => 2,
        ("bit_size", _) => 8 * i64::from(kind),
        ("digits", Type::Integer(_)) => 8 * i64::from(kind) - 1,
        ("range", Type::Integer(_)) => INTEGER_KINDS.iter().find(|(integer, _)| *integer == kind)?.1,
        ("precision", _) => facts?[0],
        ("range", _) => facts?[1],
        ("digits", _) => facts?[2],
        ("maxexponent", _) => facts?[3],
        ("minexponent", _) => 3 - facts?[3],
        _ => return None,
    })
}

fn limit(name: &str, ty: Type) -> Option<Value> {
    Some(match (name, ty) {
        ("huge", Type::Integer(kind)) => Integer(i128::MAX >> (128 - 8 * u32::from(kind))),
        ("huge", Type::Real(4)) => Real(f32::MAX.into()),
        ("huge", Type::Real(8)) => Real(f64::MAX),
        ("tiny", Type::Real(4)) => Real(f32::MIN_POSITIVE.into()),
        ("tiny", Type::Real(8)) => Real(f64::MIN_POSITIVE),
        ("epsilon", Type::Real(4)) => Real(f32::EPSILON.into()),
        ("epsilon", Type::Real(8)) => Real(f64::EPSILON),
        _ => return None,
    })
}
