//! Appends statements to a function.

use kilnfort_ir::*;
use std::collections::HashMap;
use std::mem;

pub struct Builder<'f> {
    pub function: &'f mut Function,
    /// Given to the statements that it makes.
    pub position: Position,
    block: Block,
    next_label: u32,
}

impl<'f> Builder<'f> {
    /// Hands the function's body to `build`, and replaces it by what that emits.
    pub fn rebuild(function: &'f mut Function, build: impl FnOnce(&mut Builder, Block)) {
        let mut next_label = 0;
        walk(&function.body, &mut |stmt| next_label = next_label.max(stmt.kind.label().map_or(0, |label| label.0 + 1)));
        let body = mem::take(&mut function.body);
        let mut builder = Builder { position: function.position, function, block: Vec::new(), next_label };
        build(&mut builder, body);
        builder.function.body = builder.block;
    }

    /// What `build` emits, for the caller to place in the function. It must make no labels.
    pub fn detached(function: &'f mut Function, position: Position, build: impl FnOnce(&mut Builder)) -> Block {
        let mut builder = Builder { function, position, block: Vec::new(), next_label: 0 };
        build(&mut builder);
        builder.block
    }

    pub fn label(&mut self) -> Label {
        self.next_label += 1;
        Label(self.next_label - 1)
    }

    /// Makes the labels of a copied block unlike any other in this function.
    pub fn relabel(&mut self, block: &mut Block) {
        let first = self.next_label;
        walk_mut(block, &mut |stmt| {
            if let Some(label) = stmt.kind.label_mut() {
                label.0 += first;
                self.next_label = self.next_label.max(label.0 + 1);
            }
        });
    }

    pub fn emit(&mut self, kind: StmtKind) {
        self.block.push(kind.at(self.position));
    }

    pub fn extend(&mut self, stmts: impl IntoIterator<Item = Stmt>) {
        self.block.extend(stmts);
    }

    /// What `build` emits, as a block of its own.
    pub fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let (outer, position) = (mem::take(&mut self.block), self.position);
        build(self);
        self.position = position;
        mem::replace(&mut self.block, outer)
    }

    pub fn set(&mut self, var: VarId, value: impl Into<Expr>) {
        self.emit(StmtKind::set(var, value));
    }

    pub fn variable(&mut self, name: &str, initial: impl Into<Expr>) -> VarId {
        let initial = initial.into();
        let var = self.function.new_var(name, initial.ty(self.function));
        self.set(var, initial);
        var
    }

    /// The value that `value` has here.
    pub fn bind(&mut self, name: &str, value: impl Into<Expr>) -> Expr {
        let value = value.into();
        if value.is_constant() { value } else { self.variable(name, value).into() }
    }

    pub fn cast(&self, value: impl Into<Expr>, ty: Type) -> Expr {
        value.into().cast(ty, self.function)
    }

    pub fn slot(&mut self, name: &str, bytes: u64, align: u32, shared: bool) -> Expr {
        Expr::SlotAddress(self.function.slots.alloc(Slot { name: name.into(), bytes, align, shared }))
    }

    pub fn load(&mut self, ty: Type, address: impl Into<Expr>, access: Access) -> Expr {
        let var = self.function.new_temporary(ty);
        self.emit(StmtKind::Load { var, address: address.into(), access });
        var.into()
    }

    pub fn store(&mut self, address: impl Into<Expr>, value: impl Into<Expr>, access: Access) {
        self.emit(StmtKind::Store { address: address.into(), value: value.into(), access });
    }

    /// Stores a variable of any type, for [`Self::restore`].
    pub fn save(&mut self, var: VarId, address: Expr) {
        let ty = self.function.vars[var].ty;
        self.store(address, self.cast(var, if ty == Type::Bool { Type::I8 } else { ty }), Access::Plain);
    }

    pub fn restore(&mut self, var: VarId, address: Expr) {
        if self.function.vars[var].ty == Type::Bool {
            let byte = self.load(Type::I8, address, Access::Plain);
            self.set(var, byte.differs(Expr::zero(Type::I8)));
        } else {
            self.emit(StmtKind::load(var, address));
        }
    }

    /// Returns the earlier value.
    pub fn atomic(&mut self, op: AtomicOp, address: Expr, operands: Vec<Expr>) -> Expr {
        let old = self.function.new_temporary(operands[0].ty(self.function));
        self.emit(StmtKind::Atomic { old, op, address, operands });
        old.into()
    }

    pub fn when(&mut self, condition: impl Into<Expr>, build: impl FnOnce(&mut Self)) {
        let then = self.nested(build);
        self.emit(StmtKind::when(condition, then));
    }

    /// Runs what `build` emits at least once, and again until the condition that it returns holds.
    pub fn repeat_until(&mut self, build: impl FnOnce(&mut Self) -> Expr) {
        let label = self.label();
        let body = self.nested(|b| {
            let done = build(b);
            b.when(done, |b| b.emit(StmtKind::Break(label)));
        });
        self.emit(StmtKind::Loop { label, body });
    }

    /// A loop that counts from 0, and passes the count to `build`.
    pub fn count(&mut self, name: &str, trips: impl Into<Expr>, hint: Hint, build: impl FnOnce(&mut Self, Expr)) {
        let trips = trips.into();
        let ty = trips.ty(self.function);
        let range = Range { var: self.function.new_var(name, ty), start: Expr::zero(ty), step: Expr::one(ty), trips };
        let (label, body) = (self.label(), self.nested(|b| build(b, range.var.into())));
        let unroll = if let Hint::Unroll(count) = hint { Some(count) } else { None };
        self.emit(StmtKind::For(Box::new(For { label, range, independent: hint == Hint::Independent, unroll, body })));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hint {
    None,
    Independent,
    Unroll(u32),
}

/// The address of item `index`, from 0, in an array of items of this size.
pub fn item(array: &Expr, index: impl Into<Expr>, bytes: u64) -> Expr {
    array.clone().element(vec![Subscript { index: index.into(), lower: Expr::i32(0), stride: Expr::i64(bytes as i64) }])
}

pub const WARP: i32 = 32;

pub const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

/// The place of `indices` among `sizes`, with the first varying fastest.
pub fn linear([x, y, z]: [Expr; 3], [width, height, _]: [Expr; 3]) -> Expr {
    z.mul_exact(height).add_exact(y).mul_exact(width).add_exact(x)
}

pub fn product([x, y, z]: [Expr; 3]) -> Expr {
    x.mul_exact(y).mul_exact(z)
}

pub fn grid(value: GridValue) -> [Expr; 3] {
    AXES.map(|axis| Expr::Grid(value, axis))
}

/// Replaces the statements for which `replacement` gives another.
pub fn replace_stmts(block: &mut Block, replacement: impl Fn(&StmtKind) -> Option<StmtKind>) {
    walk_mut(block, &mut |stmt| {
        if let Some(kind) = replacement(&stmt.kind) {
            stmt.kind = kind;
        }
    });
}

/// Renames every variable that the block reads or sets.
pub fn rename_vars(block: &mut Block, mut rename: impl FnMut(VarId) -> VarId) {
    rewrite_exprs(block, &mut |expr| expr.as_var().map_or(expr, |var| rename(var).into()));
    walk_mut(block, &mut |stmt| stmt.kind.for_each_result_mut(|var| *var = rename(*var)));
}

/// Renames every slot that the block uses. Those it does not use leave the nests' private lists.
pub fn rename_slots(block: &mut Block, mut rename: impl FnMut(SlotId) -> SlotId) {
    let mut renamed = HashMap::new();
    rewrite_exprs(block, &mut |expr| match expr {
        Expr::SlotAddress(slot) => Expr::SlotAddress(*renamed.entry(slot).or_insert_with(|| rename(slot))),
        other => other,
    });
    walk_mut(block, &mut |stmt| {
        if let StmtKind::Parallel(nest) = &mut stmt.kind {
            nest.privates = nest.privates.iter().filter_map(|slot| renamed.get(slot).copied()).collect();
        }
    });
}

/// `stem`, or a variant of it that no function has.
pub fn unused_name(module: &Module, stem: &str) -> String {
    let mut name = stem.to_string();
    while module.functions.values().any(|function| function.name == name) {
        name.push('_');
    }
    name
}

/// This block's number, and how many there are, as `I64`.
pub fn block_among_all(b: &mut Builder) -> (Expr, Expr) {
    let [index, size] =
        [GridValue::BlockIndex, GridValue::GridDim].map(|value| grid(value).map(|part| b.cast(part, Type::I64)));
    (b.bind("block", linear(index, size.clone())), b.bind("blocks", product(size)))
}

/// This thread's number in its block, and how many there are, as `I32`.
pub fn thread_among_block(b: &mut Builder) -> (Expr, Expr) {
    let thread = b.bind("thread", linear(grid(GridValue::ThreadIndex), grid(GridValue::BlockDim)));
    (thread, b.bind("threads", product(grid(GridValue::BlockDim))))
}
