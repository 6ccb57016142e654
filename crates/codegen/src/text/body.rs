//! The instructions of one function, without those that a basic block would only repeat.
//!
//! LLVM would remove them too. But they would be most of the text, and the holes that they leave in its memory slow
//! each of its passes over a long function.

use super::{Value, Writer, compute, emit, type_name};
use kilnfort_ir::Type;
use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};
use std::ops::Range;

/// The instructions that addresses repeat. Their results depend on their operands alone.
const REUSABLE: [&str; 6] = ["add ", "sub ", "mul ", "sext ", "getelementptr ", "addrspacecast "];

#[derive(Default)]
pub(super) struct Body {
    /// Stack slots, which go before the other instructions.
    pub frame: String,
    pub text: String,
    pub block: Block,
    /// The variables that some block reads before it sets them. Only these need a stack slot.
    loaded: BTreeMap<Variable, Type>,
    /// Where the text stores each variable, in order.
    stores: Vec<(Variable, Range<usize>)>,
}

/// What is known in the last basic block.
#[derive(Default)]
pub(super) struct Block {
    pub has_ended: bool,
    variables: HashMap<Variable, Value>,
    /// The name of each reusable instruction's result.
    results: HashMap<String, String>,
}

/// The number of a variable of the open function. Nothing else can reach its stack slot, as which it displays.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(pub u32);

impl Writer {
    /// Gives the name of an instruction's result. Appends the instruction, unless the block has that result already.
    pub fn temporary(&mut self, instruction: fmt::Arguments) -> String {
        self.ensure_open_block();
        let instruction = instruction.to_string();
        if let Some(name) = self.body.block.results.get(&instruction) {
            return name.clone();
        }
        // A number, unlike a name, takes no place in LLVM's symbol table.
        let name = format!("%{}", self.fresh_number());
        emit!(self, "{name} = {instruction}");
        if REUSABLE.iter().any(|opcode| instruction.starts_with(opcode)) {
            self.body.block.results.insert(instruction, name.clone());
        }
        name
    }

    pub fn get(&mut self, variable: Variable, ty: Type) -> Value {
        self.ensure_open_block();
        if let Some(value) = self.body.block.variables.get(&variable) {
            return value.clone();
        }
        let value = compute!(self, ty, "load {}, ptr {variable}", type_name(ty));
        self.body.loaded.insert(variable, ty);
        self.body.block.variables.insert(variable, value.clone());
        value
    }

    /// The value must have the variable's type.
    pub fn set(&mut self, variable: Variable, value: &Value) {
        self.ensure_open_block();
        let start = self.body.text.len();
        emit!(self, "store {value}, ptr {variable}");
        self.body.stores.push((variable, start..self.body.text.len()));
        self.body.block.variables.insert(variable, value.clone());
    }
}

impl Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (variable, ty) in &self.loaded {
            writeln!(f, "  {variable} = alloca {}, align 8", type_name(*ty))?;
        }
        f.write_str(&self.frame)?;
        let mut written = 0;
        for (_, unread) in self.stores.iter().filter(|(variable, _)| !self.loaded.contains_key(variable)) {
            f.write_str(&self.text[written..unread.start])?;
            written = unread.end;
        }
        f.write_str(&self.text[written..])
    }
}

impl Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%v.{}", self.0)
    }
}
