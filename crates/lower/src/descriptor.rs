//! Pointers and allocatables, which are kept in gfortran's descriptors so that host and device share them.

use crate::declare::{Binding, access, in_space};
use crate::designator::path;
use crate::prelude::*;
use kilnfort_abi::{Descriptor, DescriptorDim};
use sema::Subscript;
use std::mem::offset_of;

fn dim_offset(dimension: usize, field: usize) -> u64 {
    (size_of::<Descriptor>() + dimension * size_of::<DescriptorDim>() + field) as u64
}

impl Lowering<'_> {
    /// What the descriptor at this address describes; its address is null if that is nothing.
    pub(crate) fn target_of(&mut self, object: &Object, descriptor: Ir) -> Result<Place> {
        let descriptor = self.share(descriptor);
        let place = self.described(object, &mut |this, offset, ty| {
            this.read(descriptor.clone().offset_by(offset as i64), ty, ir::Access::Plain)
        })?;
        Ok(in_space(place, object.space))
    }

    /// As [`Self::target_of`], where `word` reads the descriptor's word at an offset.
    pub(crate) fn described(
        &mut self,
        object: &Object,
        word: &mut dyn FnMut(&mut Self, u64, IrType) -> Ir,
    ) -> Result<Place> {
        let length = self.declared_length(object)?;
        let exact_type = !matches!(object.ty, Type::Class(_));
        let contiguous = exact_type && object.has(Attributes::ALLOCATABLE | Attributes::CONTIGUOUS);
        let mut place = Place { access: access(object), ..Place::at(object.ty, word(self, 0, IrType::Ptr), length) };
        if object.shape.rank() == 0 {
            return Ok(place);
        }
        let span = match contiguous {
            true => self.element_bytes(object.ty, &place.length)?,
            false => word(self, offset_of!(Descriptor, span) as u64, IrType::I64),
        };
        for dimension in 0..object.shape.rank().into() {
            let mut field = |field| word(self, dim_offset(dimension, field), IrType::I64);
            let (lower, upper) = (field(offset_of!(DescriptorDim, lower)), field(offset_of!(DescriptorDim, upper)));
            let stride =
                if contiguous && dimension == 0 { Ir::i64(1) } else { field(offset_of!(DescriptorDim, stride)) };
            let extent = self.extent(lower.clone(), upper, Ir::i64(1));
            place.dims.push(Dim { lower, extent: self.share(extent), stride: self.share(stride.mul_exact(&span)) });
        }
        place.pitch = (contiguous || place.dims.len() == 1).then(|| place.dims[0].stride.clone());
        Ok(place)
    }

    /// A descriptor that describes nothing.
    pub(crate) fn new_descriptor(&mut self, name: &str, object: &Object) -> Result<Ir> {
        if matches!(object.ty, Type::Class(_) | Type::Unlimited) {
            let message =
                format!("`{name}` is a polymorphic pointer or allocatable, which device code does not support");
            return refuse(codes::UNSUPPORTED, self.frame.span, message, "declare it with `type`");
        }
        self.declared_length(object)?;
        let rank = object.shape.rank();
        let descriptor = self.slot(name, if rank == 0 { 8 } else { dim_offset(rank.into(), 0) }, 8, false);
        self.write(descriptor.clone(), Ir::null());
        Ok(descriptor)
    }

    /// Makes the descriptor at this address describe `target`.
    pub(crate) fn describe(&mut self, descriptor: Ir, target: &Place) -> Result<()> {
        let Some(address) = target.address() else {
            return refuse(
                codes::INVALID,
                self.frame.span,
                "a pointer needs a target",
                "give the variable the `target` attribute",
            );
        };
        let descriptor = self.share(descriptor);
        self.write(descriptor.clone(), address.clone());
        if target.dims.is_empty() {
            return Ok(());
        }
        // Strides count spans. Those of a component or substring need not be whole elements.
        let bytes = self.element_bytes(target.ty, &target.length)?;
        let whole = |dim: &Dim| (dim.stride.clone() % bytes.clone().max(Ir::i64(1))).equals(Ir::i64(0));
        let divisible = target.dims.iter().fold(bytes.clone().greater(Ir::i64(0)), |all, dim| all & whole(dim));
        let divisible = if self.is_contiguous(target)? { bytes.clone().greater(Ir::i64(0)) } else { divisible };
        let span = self.share(Ir::select(divisible, &bytes, Ir::i64(1)));
        let mut fields = Vec::new();
        let mut offset = Ir::i64(0);
        for (dimension, dim) in target.dims.iter().enumerate() {
            let stride = self.share(dim.stride.clone() / &span);
            offset = offset - dim.lower.clone() * &stride;
            fields.push((dim_offset(dimension, offset_of!(DescriptorDim, stride)) as usize, stride));
            fields.push((dim_offset(dimension, offset_of!(DescriptorDim, lower)) as usize, dim.lower.clone()));
            fields.push((dim_offset(dimension, offset_of!(DescriptorDim, upper)) as usize, dim.upper()));
        }
        let type_code = match target.ty {
            Type::Integer(_) => 1,
            Type::Logical(_) => 2,
            Type::Real(_) => 3,
            Type::Complex(_) => 4,
            Type::Character(_) => 6,
            _ => 5,
        };
        fields.extend([
            (offset_of!(Descriptor, offset), offset),
            (offset_of!(Descriptor, element_bytes), bytes),
            (offset_of!(Descriptor, version), Ir::i64((target.dims.len() as i64) << 32 | type_code << 40)),
            (offset_of!(Descriptor, span), span),
        ]);
        fields.into_iter().for_each(|(at, value)| self.write(descriptor.clone().offset_by(at as i64), value));
        Ok(())
    }

    /// The address of the descriptor of a pointer or allocatable, if device memory holds it.
    pub(crate) fn descriptor_of(&mut self, expr: &Expr) -> Result<Option<Ir>> {
        match &expr.kind {
            ExprKind::Object(symbol) => match self.frame.bindings.get(symbol) {
                Some(Binding::Descriptor(descriptor)) => Ok(Some(descriptor.clone())),
                Some(Binding::Refused(error)) => Err(error.clone()),
                _ => Ok(None),
            },
            ExprKind::Component { base, component } if self.object(*component)?.is_indirect() => {
                let path = path(expr);
                let (start, used) = self.path_start(&path)?;
                let Some(to_parent) = path.get(used..path.len() - 1) else { return Ok(None) };
                let parent = self.select(start, to_parent)?;
                Ok(Some(self.component_address(&parent, base.ty, *component)?.1))
            }
            _ => Ok(None),
        }
    }

    /// As [`Self::descriptor_of`], for a statement that changes the descriptor.
    pub(crate) fn changed_descriptor(&mut self, expr: &Expr, needed: Attributes) -> Result<Ir> {
        if !expr.whole().and_then(|symbol| self.model[symbol].object()).is_some_and(|object| object.has(needed)) {
            let kind = if needed == Attributes::POINTER { "a pointer" } else { "an allocatable or a pointer" };
            return Err(codes::INVALID.error(expr.span, format!("{} is not {kind}", self.quote(expr))));
        }
        self.descriptor_of(expr)?.map_or_else(
            || {
                let message = format!("the host decides what {} refers to, and device code cannot", self.quote(expr));
                refuse(codes::HOST_DATA, expr.span, message, "change it in host code, or use a local pointer")
            },
            Ok,
        )
    }

    pub(crate) fn pointer_assignment(&mut self, pointer: &Expr, target: &Expr) -> Result<()> {
        let (pointer, bounds) = split_bounds(pointer);
        let descriptor = self.changed_descriptor(pointer, Attributes::POINTER)?;
        self.check_pointer_type(pointer, target)?;
        self.point(descriptor, pointer.rank, bounds, target)
    }

    /// `pointer(bounds) => target`.
    pub(crate) fn point(&mut self, descriptor: Ir, rank: u8, bounds: &[Subscript], target: &Expr) -> Result<()> {
        if is_null(target) {
            self.write(descriptor, Ir::null());
            return Ok(());
        }
        self.note_changed(target);
        let mut place = self.place(target)?;
        if matches!(bounds, [Subscript::Range { end: Some(_), .. }, ..]) {
            let pitch = place.pitch.clone().map_or_else(|| self.element_bytes(place.ty, &place.length), Ok)?;
            let bounds = self.given_bounds(bounds)?;
            place = self.sequence(place, pitch, bounds);
        } else {
            for (dim, bound) in place.dims.iter_mut().zip(bounds) {
                if let Subscript::Range { start: Some(lower), .. } = bound {
                    dim.lower = self.wide_index(lower)?;
                }
            }
        }
        if place.dims.len() != usize::from(rank) {
            let message = format!("{} does not have the pointer's rank, {rank}", self.quote(target));
            return Err(codes::INVALID.error(target.span, message));
        }
        self.describe(descriptor, &place)
    }

    /// The lower bounds and extents in an `allocate` or a pointer assignment.
    pub(crate) fn given_bounds(&mut self, bounds: &[Subscript]) -> Result<Vec<(Ir, Ir)>> {
        let pairs = bounds.iter().map(|bound| {
            let (lower, upper) = match bound {
                Subscript::Index(upper) => (Ir::i64(1), self.wide_index(upper)?),
                Subscript::Range { start: Some(lower), end: Some(upper), step: None } => {
                    (self.wide_index(lower)?, self.wide_index(upper)?)
                }
                Subscript::Range { .. } => return self.invalid("each dimension needs its lower and upper bound here"),
            };
            let extent = self.extent(lower.clone(), upper, Ir::i64(1));
            Ok((lower, self.share(extent)))
        });
        pairs.collect()
    }

    /// `associated(pointer, target)` and `allocated(pointer)`.
    pub(crate) fn associated(&mut self, pointer: &Expr, target: Option<&Expr>) -> Result<Ir> {
        let place = self.place(pointer)?;
        let address = place.address().cloned().unwrap_or(Ir::null());
        let mut same = address.clone().differs(Ir::null());
        if let Some(target) = target {
            let other = self.place(target)?;
            same = same & address.equals(other.address().cloned().unwrap_or(Ir::null()));
            for (dim, other) in place.dims.into_iter().zip(other.dims) {
                let in_step = dim.stride.equals(other.stride) | dim.extent.clone().equals(Ir::i64(1));
                same = same & dim.extent.clone().equals(other.extent) & dim.extent.greater(Ir::i64(0)) & in_step;
            }
        }
        Ok(same)
    }
}

pub(crate) fn is_null(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Intrinsic { name: "null", .. } | ExprKind::Literal(sema::Value::Null))
}

/// The name and the bounds in `name(bounds)`.
pub(crate) fn split_bounds(expr: &Expr) -> (&Expr, &[Subscript]) {
    match &expr.kind {
        ExprKind::Index { base, subscripts } => (base, subscripts),
        _ => (expr, &[]),
    }
}
