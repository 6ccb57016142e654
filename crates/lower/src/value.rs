//! Scalar values and the places that hold data, with the loads, stores and conversions between them.

use crate::prelude::*;

#[derive(Clone, Debug)]
pub(crate) enum Value {
    /// An integer, a real, or a logical as a `Bool`.
    Number(Ir),
    Complex(Ir, Ir),
    Text(Text),
    /// The address of a value of derived type.
    Record(Ir, Type),
}

#[derive(Clone, Debug)]
pub(crate) struct Text {
    pub address: Ir,
    /// An `I64`, never negative.
    pub length: Ir,
}

/// A scalar or a view of an array.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// `Class` only where the dynamic type is unknown.
    pub ty: Type,
    pub storage: Storage,
    /// For a character type.
    pub length: Option<Ir>,
    pub dims: Vec<Dim>,
    /// The bytes from each element to the next in array element order, if they are all alike. An element
    /// keeps its array's, for sequence association.
    pub pitch: Option<Ir>,
    pub access: ir::Access,
    pub protection: Option<Protection>,
    /// As [`ir::Position::subject`].
    pub subject: u32,
}

#[derive(Clone, Debug)]
pub(crate) enum Storage {
    /// One variable for each part of a number.
    Registers(Vec<VarId>),
    /// The address of the first element.
    Memory(Ir),
}

/// All three are `I64`.
#[derive(Clone, Debug)]
pub(crate) struct Dim {
    pub lower: Ir,
    /// Never negative. The last of an assumed size has no meaning.
    pub extent: Ir,
    /// In bytes.
    pub stride: Ir,
}

/// Why a place cannot be assigned to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protection {
    NotVariable,
    IntentIn,
    ReadOnlyMemory,
    Initialised,
    LoopIndex,
}

#[derive(Clone, Debug)]
pub(crate) enum Operand {
    Value(Value),
    Place(Place),
}

impl Value {
    /// The IR values that stand for it.
    pub fn parts(self) -> Vec<Ir> {
        match self {
            Value::Number(part) | Value::Record(part, _) => vec![part],
            Value::Complex(first, second) | Value::Text(Text { address: first, length: second }) => vec![first, second],
        }
    }

    /// A number from its one or two parts.
    pub fn from_parts(parts: &[Ir]) -> Value {
        match parts {
            [real, imaginary] => Value::Complex(real.clone(), imaginary.clone()),
            _ => Value::Number(parts[0].clone()),
        }
    }

    pub fn map(self, mut change: impl FnMut(Ir) -> Ir) -> Value {
        match self {
            Value::Number(number) => Value::Number(change(number)),
            Value::Complex(real, imaginary) => Value::Complex(change(real), change(imaginary)),
            Value::Text(text) => Value::Text(Text { address: change(text.address), length: change(text.length) }),
            Value::Record(address, ty) => Value::Record(change(address), ty),
        }
    }

    pub fn length(&self) -> Option<Ir> {
        if let Value::Text(text) = self { Some(text.length.clone()) } else { None }
    }
}

impl Place {
    pub fn new(ty: Type, storage: Storage, length: Option<Ir>) -> Place {
        let access = ir::Access::Plain;
        Place { ty, storage, length, dims: Vec::new(), pitch: None, access, protection: None, subject: 0 }
    }

    pub fn at(ty: Type, address: Ir, length: Option<Ir>) -> Place {
        Place::new(ty, Storage::Memory(address), length)
    }

    pub fn protected(self, protection: Protection) -> Place {
        Place { protection: Some(protection), ..self }
    }

    pub fn address(&self) -> Option<&Ir> {
        if let Storage::Memory(address) = &self.storage { Some(address) } else { None }
    }

    pub fn registers(&self) -> &[VarId] {
        if let Storage::Registers(vars) = &self.storage { vars } else { &[] }
    }

    pub fn extents(&self) -> Vec<Ir> {
        self.dims.iter().map(|dim| dim.extent.clone()).collect()
    }

    /// The same place with its address changed.
    pub fn moved(mut self, change: impl FnOnce(Ir) -> Ir) -> Place {
        if let Storage::Memory(address) = &mut self.storage {
            *address = change(address.take());
        }
        self
    }

    /// The element at these indices from 0; a scalar is its own every element.
    pub fn element(&self, indices: &[Ir]) -> Place {
        let subscripts = self.dims.iter().zip(indices).map(|(dim, index)| ir::Subscript {
            index: index.clone(),
            lower: Ir::i64(0),
            stride: dim.stride.clone(),
        });
        Place { dims: Vec::new(), ..self.clone() }.moved(|address| address.element(subscripts.collect()))
    }
}

impl Dim {
    pub fn upper(&self) -> Ir {
        self.lower.clone().sub_exact(Ir::i64(1)).add_exact(&self.extent)
    }
}

pub(crate) fn product(extents: &[Ir]) -> Ir {
    extents.iter().fold(Ir::i64(1), Ir::mul_exact)
}

/// Whether values of the type can live in variables.
pub(crate) fn is_number(ty: Type) -> bool {
    ty.is_numeric() || matches!(ty, Type::Logical(_))
}

impl Lowering<'_> {
    /// The type of each part of a number in memory.
    pub(crate) fn stored_type(&self, ty: Type) -> Result<IrType> {
        let stored = match ty {
            Type::Integer(kind) | Type::Logical(kind) => IrType::integer_of_size(kind.into()),
            Type::Real(kind) | Type::Complex(kind) => IrType::real_of_size(kind.into()),
            Type::Boz => Some(IrType::I64),
            _ => return self.invalid(format!("a number is needed here, not {}", self.model.type_name(ty))),
        };
        stored.map_or_else(|| self.unsupported_type(ty), Ok)
    }

    pub(crate) fn stored_types(&self, ty: Type) -> Result<Vec<IrType>> {
        Ok(vec![self.stored_type(ty)?; if matches!(ty, Type::Complex(_)) { 2 } else { 1 }])
    }

    fn unsupported_type<T>(&self, ty: Type) -> Result<T> {
        let cure = match ty {
            Type::Unknown => {
                let cure = "declare its type; if a module defines that, compile the module first or add -I";
                return refuse(codes::INVALID, self.frame.span, "the type of this is not known".to_owned(), cure);
            }
            Type::Real(_) | Type::Complex(_) => "use kind 4 or 8",
            Type::Integer(_) | Type::Logical(_) => "use kind 1, 2, 4 or 8",
            Type::Character(_) => "use the default character kind",
            _ => "use an intrinsic type, or a derived type that is neither polymorphic nor parameterised",
        };
        refuse(
            codes::UNSUPPORTED,
            self.frame.span,
            format!("{} is not supported in device code", self.model.type_name(ty)),
            cure,
        )
    }

    /// That of the declared type, for a polymorphic one.
    pub(crate) fn layout(&self, ty: Type) -> Result<sema::Layout> {
        if is_number(ty) {
            self.stored_type(ty)?;
        }
        match self.model.layout(ty.definition().map_or(ty, Type::Derived)) {
            Some(layout) if !matches!(ty, Type::Character(2..)) => Ok(layout),
            _ => self.unsupported_type(ty),
        }
    }

    pub(crate) fn element_bytes(&self, ty: Type, length: &Option<Ir>) -> Result<Ir> {
        let bytes = self.layout(ty)?.bytes;
        Ok(length.clone().unwrap_or(Ir::i64(bytes as i64)))
    }

    /// Whether a place is known to have no gaps.
    pub(crate) fn is_contiguous(&self, place: &Place) -> Result<bool> {
        Ok(place.dims.is_empty() || place.pitch == Some(self.element_bytes(place.ty, &place.length)?))
    }

    /// Whether a place turns out to have no gaps.
    pub(crate) fn test_contiguous(&self, place: &Place) -> Result<Ir> {
        if self.is_contiguous(place)? {
            return Ok(Ir::bool(true));
        }
        let (mut dense, mut expected) = (Ir::bool(true), self.element_bytes(place.ty, &place.length)?);
        for dim in &place.dims {
            dense = dense & (dim.stride.clone().equals(&expected) | dim.extent.clone().at_most(Ir::i64(1)));
            expected = expected.mul_exact(&dim.extent);
        }
        Ok(dense)
    }

    /// New variables for a number.
    pub(crate) fn registers(&mut self, name: &str, ty: Type) -> Result<Place> {
        let logical = matches!(ty, Type::Logical(_));
        let parts = self.stored_types(ty)?.into_iter().map(|part| if logical { IrType::Bool } else { part });
        let vars = parts.map(|part| self.frame.function.new_var(name, part)).collect();
        Ok(Place::new(ty, Storage::Registers(vars), None))
    }

    /// `first` and the elements after it, `pitch` bytes apart, as an array with these lower bounds and extents.
    pub(crate) fn sequence(&mut self, first: Place, pitch: Ir, bounds: Vec<(Ir, Ir)>) -> Place {
        let mut stride = pitch.clone();
        let mut dims = Vec::new();
        for (lower, extent) in bounds {
            let shared = self.share(stride);
            stride = shared.clone().mul_exact(&extent);
            dims.push(Dim { lower, extent, stride: shared });
        }
        Place { pitch: (!dims.is_empty()).then_some(pitch), dims, ..first }
    }

    /// A contiguous array at `address` whose lower bounds are 1.
    pub(crate) fn dense(&mut self, ty: Type, length: Option<Ir>, address: Ir, extents: &[Ir]) -> Result<Place> {
        let pitch = self.element_bytes(ty, &length)?;
        let bounds = extents.iter().map(|extent| (Ir::i64(1), extent.clone())).collect();
        Ok(self.sequence(Place::at(ty, address, length), pitch, bounds))
    }

    /// Contiguous memory that lasts as long as [`Self::scratch`].
    pub(crate) fn temporary(&mut self, ty: Type, length: Option<Ir>, extents: &[Ir]) -> Result<Place> {
        let bytes = self.element_bytes(ty, &length)?.mul_exact(product(extents));
        let address = self.scratch(bytes, self.layout(ty)?.align);
        self.dense(ty, length, address, extents)
    }

    /// `place` as it is now, whatever later statements set.
    pub(crate) fn hold_place(&mut self, place: Place) -> Place {
        let mut place = place.moved(|address| self.hold(address));
        let bounds = place.dims.iter_mut().flat_map(|dim| [&mut dim.lower, &mut dim.extent, &mut dim.stride]);
        for part in bounds.chain(&mut place.length).chain(&mut place.pitch) {
            *part = self.hold(part.take());
        }
        place
    }

    pub(crate) fn share_value(&mut self, value: Value) -> Value {
        value.map(|part| self.share(part))
    }

    pub(crate) fn load(&mut self, place: &Place) -> Result<Value> {
        let address = match &place.storage {
            Storage::Registers(vars) => {
                return Ok(Value::from_parts(&vars.iter().map(|var| Ir::Var(*var)).collect::<Vec<_>>()));
            }
            Storage::Memory(address) => address.clone(),
        };
        if let Some(length) = place.length.clone() {
            return Ok(Value::Text(Text { address, length }));
        }
        if !is_number(place.ty) {
            self.layout(place.ty)?;
            return Ok(Value::Record(address, place.ty));
        }
        let offsets = self.stored_types(place.ty)?.into_iter().zip(0..).map(|(ty, part)| (ty, part * ty.size() as i64));
        let parts: Vec<Ir> = self.accessing(place, |this| {
            offsets.map(|(ty, at)| this.read(address.clone().offset_by(at), ty, place.access)).collect()
        });
        self.convert(Value::from_parts(&parts), place.ty)
    }

    pub(crate) fn value_of(&mut self, operand: Operand) -> Result<Value> {
        match operand {
            Operand::Value(value) => Ok(value),
            Operand::Place(place) => self.load(&place),
        }
    }

    /// The parts of a number as memory holds them.
    pub(crate) fn stored_parts(&mut self, value: Value, ty: Type) -> Result<Vec<Ir>> {
        let stored = self.stored_type(ty)?;
        Ok(self.convert(value, ty)?.map(|part| self.cast(part, stored)).parts())
    }

    /// Intrinsic assignment to a scalar.
    pub(crate) fn store(&mut self, place: &Place, value: Value) -> Result<()> {
        let value = self.convert(value, place.ty)?;
        match (&place.storage, value) {
            (Storage::Registers(vars), value) => {
                let mut parts = value.parts();
                if parts.len() == 2 && parts[1].any(&mut |part| part.as_var() == Some(vars[0])) {
                    parts[1] = self.hold(parts[1].take());
                }
                vars.iter().zip(parts).for_each(|(var, part)| self.set(*var, part));
            }
            (Storage::Memory(address), Value::Text(text)) => {
                let length = place.length.clone().unwrap_or(text.length.clone());
                self.assign_text(&Text { address: address.clone(), length }, &text)?;
            }
            (Storage::Memory(address), Value::Record(source, _)) => {
                let sema::Layout { bytes, align, .. } = self.layout(place.ty)?;
                let copy = StmtKind::Copy { target: address.clone(), source, bytes: Ir::i64(bytes as i64), align };
                self.accessing(place, |this| this.emit(copy));
            }
            (Storage::Memory(address), value) => {
                let access = if place.access == ir::Access::Invariant { ir::Access::Plain } else { place.access };
                for (value, part) in self.stored_parts(value, place.ty)?.into_iter().zip(0..) {
                    let address = address.clone().offset_by(part * self.type_of(&value).size() as i64);
                    self.accessing(place, |this| this.emit(StmtKind::Store { address, value, access }));
                }
            }
        }
        Ok(())
    }

    /// The operand in memory: itself if it is there, otherwise a copy.
    pub(crate) fn in_memory(&mut self, operand: Operand, ty: Type) -> Result<Place> {
        match operand {
            Operand::Place(place) if place.address().is_some() => Ok(place),
            Operand::Value(Value::Text(text)) => Ok(Place::at(ty, text.address, Some(text.length))),
            Operand::Value(Value::Record(address, ty)) => Ok(Place::at(ty, address, None)),
            operand => {
                let value = self.value_of(operand)?;
                self.copy_of(value, ty)
            }
        }
    }

    /// A copy of `value` in memory of its own.
    pub(crate) fn copy_of(&mut self, value: Value, ty: Type) -> Result<Place> {
        let place = self.temporary(ty, value.length(), &[])?;
        self.store(&place, value)?;
        Ok(place)
    }

    /// Conversion as by assignment. Integers and logicals convert into each other, as in PGI's dialect.
    pub(crate) fn convert(&mut self, value: Value, ty: Type) -> Result<Value> {
        let logical = matches!(&value, Value::Number(number) if self.type_of(number) == IrType::Bool);
        Ok(match (value, ty) {
            (Value::Number(number), Type::Logical(_)) if !self.type_of(&number).is_real() => {
                Value::Number(self.truth(number))
            }
            (Value::Number(number) | Value::Complex(number, _), Type::Integer(_) | Type::Boz) => {
                Value::Number(self.cast(number, self.stored_type(ty)?))
            }
            (Value::Number(number) | Value::Complex(number, _), Type::Real(_)) if !logical => {
                Value::Number(self.cast(number, self.stored_type(ty)?))
            }
            (Value::Number(number), Type::Complex(_)) if !logical => {
                let part = self.stored_type(ty)?;
                Value::Complex(self.cast(number, part), Ir::zero(part))
            }
            (value @ Value::Complex(..), Type::Complex(_)) => {
                let part = self.stored_type(ty)?;
                value.map(|number| self.cast(number, part))
            }
            (value @ Value::Text(_), Type::Character(_)) => value,
            (Value::Record(address, from), _) if self.extends(from, ty) => Value::Record(address, from),
            _ => return self.invalid(format!("this value cannot be converted to {}", self.model.type_name(ty))),
        })
    }

    /// Whether `ty` is the derived type `ancestor`, or an extension of it.
    pub(crate) fn extends(&self, ty: Type, ancestor: Type) -> bool {
        std::iter::successors(ty.definition(), |definition| self.model[*definition].derived_type()?.parent).any(
            // Types of one name may be declared twice, with `sequence` or `bind(C)`.
            |definition| {
                ancestor.definition().is_some_and(|other| self.model[other].name == self.model[definition].name)
            },
        )
    }

    /// Whether a `Bool` or an integer is not 0.
    pub(crate) fn truth(&self, number: Ir) -> Ir {
        match self.type_of(&number) {
            IrType::Bool => number,
            ty => number.differs(Ir::zero(ty)),
        }
    }

    pub(crate) fn number(&self, value: Value) -> Result<Ir> {
        match value {
            Value::Number(number) => Ok(number),
            _ => self.invalid("an integer, real or logical value is needed here"),
        }
    }

    /// `condition ? if_true : if_false`, of two values of one type.
    pub(crate) fn choose(&mut self, condition: Ir, if_true: Value, if_false: Value) -> Value {
        let condition = if matches!(if_true, Value::Number(_)) { condition } else { self.share(condition) };
        let mut others = if_false.parts().into_iter();
        if_true.map(|part| others.next().map_or(part.clone(), |other| Ir::select(&condition, part, other)))
    }
}
