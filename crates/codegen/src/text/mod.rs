//! Writes a module as LLVM assembly.
//!
//! Text, unlike LLVM's C interface, can state every flag and kind of metadata, and a mistake in it is a
//! parse error rather than a crash. Users' text enters only through [`Quoted`].

mod body;
mod lines;
mod value;

pub use body::Variable;
pub use lines::Lines;
pub use value::{Quoted, Value, bits_type, list, type_name};

use body::{Block, Body};
use kilnfort_ir::Type;
use std::collections::BTreeMap;
use std::fmt::{Arguments, Display};

/// Appends an instruction that has no result.
macro_rules! emit {
    ($out:expr, $($format:tt)*) => { $out.instruction(format_args!($($format)*)) };
}

/// Appends an instruction, and gives its result as a [`Value`] of the type.
macro_rules! compute {
    ($out:expr, $ty:expr, $($format:tt)*) => {
        $crate::text::Value::new($ty, $out.temporary(format_args!($($format)*)))
    };
}

pub(crate) use {compute, emit};

/// The attributes of a function that only computes its result.
pub const PURE: &str = "nounwind willreturn nosync speculatable memory(none)";

#[derive(Default)]
pub struct Writer {
    definitions: String,
    /// Lines that must appear once, by the name that they introduce.
    declarations: BTreeMap<String, String>,
    metadata: Vec<String>,
    next_name: u32,
    body: Body,
    /// The metadata that every instruction gets.
    location: String,
}

/// The module's level.
impl Writer {
    pub fn finish(self) -> String {
        let declarations = self.declarations.into_values().map(|line| line + "\n");
        let metadata = self.metadata.iter().enumerate().map(|(number, node)| format!("!{number} = {node}\n"));
        std::iter::once(self.definitions).chain(declarations).chain(metadata).collect()
    }

    pub fn define(&mut self, definition: impl Display) {
        self.definitions += &format!("{definition}\n");
    }

    /// Adds `line` unless `name` has been introduced.
    pub fn once(&mut self, name: &str, line: impl Display) {
        if !self.declarations.contains_key(name) {
            self.declarations.insert(name.to_owned(), line.to_string());
        }
    }

    /// Adds the function `name`, which `helper` has written with no metadata, unless it is here already.
    pub fn include(&mut self, name: &str, helper: Writer) {
        self.once(name, helper.definitions);
        self.declarations.extend(helper.declarations);
    }

    /// A name that nothing else in the module has.
    pub fn fresh(&mut self, prefix: &str) -> String {
        format!("{prefix}.{}", self.fresh_number())
    }

    fn fresh_number(&mut self) -> u32 {
        self.next_name += 1;
        self.next_name
    }

    /// Defines read-only bytes in an address space, and gives their generic address.
    pub fn bytes(&mut self, bytes: &[u8], space: u32, align: u32) -> Value {
        let name = self.fresh("@bytes");
        let (length, text) = (bytes.len(), Quoted(bytes));
        self.define(format_args!(
            "{name} = private unnamed_addr addrspace({space}) constant [{length} x i8] c{text}, align {align}"
        ));
        Value::global(&name, space)
    }

    /// As [`Self::bytes`], with a NUL added.
    pub fn string(&mut self, text: &[u8], space: u32) -> Value {
        self.bytes(&[text, &[0]].concat(), space, 1)
    }

    pub fn metadata(&mut self, node: impl Display) -> String {
        self.metadata.push(node.to_string());
        format!("!{}", self.metadata.len() - 1)
    }

    /// The node for a loop's back edge.
    pub fn loop_metadata(&mut self, properties: &[String]) -> String {
        let itself = self.metadata.len();
        self.metadata(format_args!("distinct !{{!{itself}, {}}}", list(properties)))
    }
}

/// The open function. One is always open, and [`Writer::end_function`] starts the next.
impl Writer {
    /// Defines a function with this header, from the instructions written since the last one.
    pub fn end_function(&mut self, header: impl Display) {
        if !self.body.block.has_ended {
            self.end_block("unreachable");
        }
        let body = std::mem::take(&mut self.body);
        self.define(format_args!("define {header} {{\nentry:\n{body}}}"));
        self.location.clear();
    }

    pub fn stack_slot(&mut self, name: &str, ty: impl Display, align: u64) -> Value {
        self.body.frame += &format!("  {name} = alloca {ty}, align {align}\n");
        Value::new(Type::Ptr, name)
    }

    /// An array of 8-byte words on the stack that holds these values.
    pub fn words(&mut self, values: &[Value]) -> Value {
        let name = self.fresh("%words");
        let words = self.stack_slot(&name, format_args!("[{} x i64]", values.len().max(1)), 8);
        for (index, value) in values.iter().enumerate() {
            let word = compute!(self, Type::Ptr, "getelementptr inbounds i64, {words}, i64 {index}");
            emit!(self, "store {value}, {word}");
        }
        words
    }

    pub fn instruction(&mut self, instruction: Arguments) {
        self.ensure_open_block();
        self.body.text += &format!("  {instruction}{}\n", self.location);
    }

    fn ensure_open_block(&mut self) {
        if self.body.block.has_ended {
            let label = self.fresh("unreached");
            self.start_block(&label);
        }
    }

    /// Starts a block, which the current one falls into unless it has ended.
    pub fn start_block(&mut self, label: &str) {
        self.jump(label);
        self.body.text += &format!("{label}:\n");
        self.body.block = Block::default();
    }

    pub fn end_block(&mut self, terminator: impl Display) {
        emit!(self, "{terminator}");
        self.body.block.has_ended = true;
    }

    /// Ends the block with a jump, unless it has ended.
    pub fn jump(&mut self, label: &str) {
        if !self.body.block.has_ended {
            self.end_block(format_args!("br label %{label}"));
        }
    }

    pub fn branch(&mut self, condition: &Value, if_true: &str, if_false: &str) {
        self.end_block(format_args!("br {condition}, label %{if_true}, label %{if_false}"));
    }

    /// Declares an external function whose parameters have the types of these arguments.
    pub fn declare(&mut self, result: &str, name: &str, arguments: &[Value], attributes: &str) {
        let params = list(arguments.iter().map(|argument| type_name(argument.ty)));
        self.once(name, format_args!("declare {result} @{name}({params}) {attributes}"));
    }

    /// Declares and calls an external function or an intrinsic.
    pub fn call(&mut self, result: Type, name: &str, arguments: &[Value], attributes: &str) -> Value {
        self.declare(type_name(result), name, arguments, attributes);
        compute!(self, result, "call {} @{name}({})", type_name(result), list(arguments))
    }

    pub fn call_void(&mut self, name: &str, arguments: &[Value], attributes: &str) {
        self.declare("void", name, arguments, attributes);
        emit!(self, "call void @{name}({})", list(arguments));
    }

    /// Calls `llvm.<name>`, whose overload and result have the first argument's type.
    pub fn intrinsic(&mut self, name: &str, arguments: &[Value]) -> Value {
        let ty = arguments[0].ty;
        self.call(ty, &format!("llvm.{name}.{ty}"), arguments, "")
    }

    /// Applies a cast such as `zext`, unless the value has the type already.
    pub fn cast(&mut self, operation: &str, value: &Value, ty: Type) -> Value {
        if value.ty == ty { value.clone() } else { compute!(self, ty, "{operation} {value} to {}", type_name(ty)) }
    }

    /// The same bits as a type of the same size.
    pub fn reinterpret(&mut self, value: &Value, ty: Type) -> Value {
        match (value.ty, ty) {
            (from, to) if from == to => value.clone(),
            (Type::Ptr, _) => {
                let bits = self.cast("ptrtoint", value, Type::I64);
                self.cast("bitcast", &bits, ty)
            }
            (_, Type::Ptr) => {
                let bits = self.cast("bitcast", value, Type::I64);
                self.cast("inttoptr", &bits, ty)
            }
            _ => self.cast("bitcast", value, ty),
        }
    }

    /// The value's bits, in the low part of an integer that is at least as wide.
    pub fn widen_bits(&mut self, value: &Value, wide: Type) -> Value {
        let bits = self.reinterpret(value, bits_type(value.ty));
        self.cast("zext", &bits, wide)
    }

    /// Undoes [`Self::widen_bits`].
    pub fn narrow_bits(&mut self, wide: &Value, ty: Type) -> Value {
        let bits = self.cast("trunc", wide, bits_type(ty));
        self.reinterpret(&bits, ty)
    }
}
