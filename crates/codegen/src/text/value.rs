//! Operands, types and strings as LLVM spells them.

use kilnfort_ir::Type;
use std::fmt::{self, Display, Write};

/// An operand, which displays with its type: `i32 %4`.
#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Type,
    pub name: String,
}

impl Value {
    pub fn new(ty: Type, name: impl Into<String>) -> Self {
        Self { ty, name: name.into() }
    }

    pub fn int(value: i64, ty: Type) -> Self {
        match (ty, value) {
            (Type::Ptr, 0) => Self::new(ty, "null"),
            (Type::Ptr, _) => Self::new(ty, format!("inttoptr (i64 {value} to ptr)")),
            _ => Self::new(ty, value.to_string()),
        }
    }

    pub fn real(value: f64, ty: Type) -> Self {
        // LLVM spells both kinds with the bits of a double.
        let value = if ty == Type::F32 { f64::from(value as f32) } else { value };
        Self::new(ty, format!("0x{:016X}", value.to_bits()))
    }

    /// The generic address of a global variable in an address space.
    pub fn global(name: &str, space: u32) -> Self {
        match space {
            0 => Self::new(Type::Ptr, name),
            _ => Self::new(Type::Ptr, format!("addrspacecast (ptr addrspace({space}) {name} to ptr)")),
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", type_name(self.ty), self.name)
    }
}

pub fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "i1",
        Type::I8 => "i8",
        Type::I16 => "i16",
        Type::I32 => "i32",
        Type::I64 => "i64",
        Type::F32 => "float",
        Type::F64 => "double",
        Type::Ptr => "ptr",
    }
}

/// The integer type of the same size.
pub fn bits_type(ty: Type) -> Type {
    match ty {
        Type::F32 => Type::I32,
        Type::F64 | Type::Ptr => Type::I64,
        integer => integer,
    }
}

/// The items, with commas between them.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Any bytes as a string literal.
pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    }
}
