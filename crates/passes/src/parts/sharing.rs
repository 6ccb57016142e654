//! How values pass between a function and its parts.
//!
//! What no part sets is an argument. What a part sets for later has a cell in one slot of the function, its *frame*.

use super::exits::Exits;
use crate::analysis::{VarSet, incoming_vars, read_vars, written_vars};
use crate::builder::{Builder, rename_vars};
use kilnfort_ir::*;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::slice;

const CELL_BYTES: u32 = 8;
/// All that a GPU thread has.
const REGISTER_BYTES: u64 = 1024;

pub struct Sharing {
    frame: SlotId,
    /// The offsets in the frame.
    cells: HashMap<VarId, i64>,
    set_by_parts: VarSet,
    /// The function has these in variables too, which it copies to and from their cells around each call.
    used_by_whole: VarSet,
    unaliased: HashSet<Input>,
}

/// What a part takes as an argument.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Input {
    Var(VarId),
    Slot(SlotId),
}

impl Input {
    fn of(expr: &Expr) -> Option<Input> {
        match *expr {
            Expr::Var(var) => Some(Input::Var(var)),
            Expr::SlotAddress(slot) => Some(Input::Slot(slot)),
            _ => None,
        }
    }
}

impl Sharing {
    pub fn new(whole: &mut Function, parts: &[&[Stmt]]) -> Sharing {
        let set_by_parts: VarSet = parts.iter().flat_map(|part| written_vars(part)).collect();
        let mut used_by_whole = read_vars(&whole.body);
        let incoming: VarSet = parts.iter().flat_map(|part| incoming_vars(part)).collect();
        let carried = set_by_parts.iter().filter(|var| incoming.contains(var) || used_by_whole.contains(var));
        let cells: HashMap<_, _> = carried.copied().zip((0..).step_by(CELL_BYTES as usize)).collect();
        used_by_whole.extend(written_vars(&whole.body));
        used_by_whole.extend(whole.params.iter().map(|param| param.var));
        let unaliased = unaliased(whole, parts);
        let bytes = cells.len().max(1) as u64 * u64::from(CELL_BYTES);
        let frame = whole.slots.alloc(Slot { name: "frame".into(), bytes, align: CELL_BYTES, shared: false });
        Sharing { frame, cells, set_by_parts, used_by_whole, unaliased }
    }

    /// How many values this part takes from outside that could otherwise have stayed in registers.
    pub fn values_entering(&self, whole: &Function, part: &[Stmt]) -> usize {
        let used = &read_vars(part) | &written_vars(part);
        let vars = used.iter().filter(|var| self.cells.contains_key(var) || !self.set_by_parts.contains(var)).count();
        let mut slots = HashSet::new();
        walk_exprs(part, &mut |expr| slots.extend(if let Expr::SlotAddress(slot) = expr { Some(*slot) } else { None }));
        let small =
            slots.into_iter().map(|slot| &whole.slots[slot]).filter(|it| !it.shared && it.bytes <= REGISTER_BYTES);
        vars + small.map(|slot| slot.bytes.div_ceil(CELL_BYTES.into()) as usize).sum::<usize>()
    }

    /// Makes `part` a function by itself. Returns the statements that call it.
    pub fn link(&self, whole: &mut Function, callee: FunctionId, part: &mut Function) -> Block {
        let written = written_vars(&part.body);
        let used = &read_vars(&part.body) | &written;
        let frame = part.new_param("frame", Type::Ptr, true);
        let own: BTreeMap<_, _> = used.iter().map(|&var| (var, part.vars.alloc(whole.vars[var].clone()))).collect();
        rename_vars(&mut part.body, |var| own[&var]);

        let mut arguments = vec![Expr::SlotAddress(self.frame)];
        for (&var, &param) in own.iter().filter(|(var, _)| !self.set_by_parts.contains(var)) {
            part.params.push(Param { var: param, noalias: self.unaliased.contains(&Input::Var(var)) });
            arguments.push(var.into());
        }
        arguments.extend(self.pass_slots(whole, part));
        let exits = Exits::catch(part);
        let cells =
            own.iter().filter_map(|(var, own)| Some((*own, Expr::from(frame).offset_by(*self.cells.get(var)?))));
        keep_in_cells(part, &cells.collect());
        if let Some(exits) = &exits {
            part.results.push(Type::I32);
            part.body.push(StmtKind::Return(vec![exits.number.into()]).into());
        }

        let copied = |var: &VarId| {
            let offset = self.cells.get(var).filter(|_| self.used_by_whole.contains(var))?;
            Some((*var, Expr::SlotAddress(self.frame).offset_by(*offset)))
        };
        Builder::detached(whole, part.position, |b| {
            used.iter().filter_map(copied).for_each(|(var, cell)| b.save(var, cell));
            let number = exits.is_some().then(|| b.function.new_var("exit", Type::I32));
            b.emit(StmtKind::Call { callee, arguments, results: Vec::from_iter(number) });
            written.iter().filter_map(copied).for_each(|(var, cell)| b.restore(var, cell));
            exits
                .zip(number)
                .into_iter()
                .flat_map(|(exits, number)| exits.follow(number))
                .for_each(|jump| b.emit(jump));
        })
    }

    /// Gives the part a parameter for each slot that it uses. Returns their arguments.
    fn pass_slots(&self, whole: &Function, part: &mut Function) -> Vec<Expr> {
        let (mut body, mut params, mut arguments) = (std::mem::take(&mut part.body), HashMap::new(), Vec::new());
        rewrite_exprs(&mut body, &mut |expr| match expr {
            Expr::SlotAddress(slot) => Expr::Var(*params.entry(slot).or_insert_with(|| {
                arguments.push(expr);
                part.new_param(&whole.slots[slot].name, Type::Ptr, self.unaliased.contains(&Input::Slot(slot)))
            })),
            _ => expr,
        });
        part.body = body;
        arguments
    }
}

/// Loads each variable just before its first use and stores it just after its last change, so that few are live at once.
fn keep_in_cells(part: &mut Function, cells: &HashMap<VarId, Expr>) {
    Builder::rebuild(part, |b, body| {
        let changes = body.iter().map(|stmt| written_vars(slice::from_ref(stmt))).collect::<Vec<_>>();
        let last_change: HashMap<_, _> =
            changes.iter().enumerate().flat_map(|(place, vars)| vars.iter().map(move |var| (*var, place))).collect();
        let mut held = HashSet::new();
        for (place, (stmt, changed)) in body.into_iter().zip(&changes).enumerate() {
            // What a nested statement may leave unchanged must be there to store again.
            let mut needed = read_vars(slice::from_ref(&stmt));
            stmt.kind.for_each_block(|inner| needed.extend(written_vars(inner)));
            for var in needed.into_iter().filter(|var| cells.contains_key(var) && held.insert(*var)) {
                b.restore(var, cells[&var].clone());
            }
            held.extend(changed);
            b.extend([stmt]);
            for var in changed.iter().filter(|var| cells.contains_key(var) && last_change[var] == place) {
                b.save(*var, cells[var].clone());
            }
        }
    });
}

/// The `noalias` parameters and private slots that are only ever accessed directly, so that no other pointer of a
/// part can lead to their memory.
fn unaliased(whole: &Function, parts: &[&[Stmt]]) -> HashSet<Input> {
    fn base(address: &Expr) -> &Expr {
        match address {
            Expr::Offset { base: inner, .. } | Expr::Element { base: inner, .. } => base(inner),
            _ => address,
        }
    }
    let params = whole.params.iter().filter(|param| param.noalias).map(|param| Input::Var(param.var));
    let slots = whole.slots.iter().filter(|(_, slot)| !slot.shared).map(|(id, _)| Input::Slot(id));
    let mut other_uses: HashMap<_, i64> = params.chain(slots).map(|input| (input, 0)).collect();
    let mut count =
        |expr: &Expr, by: i64| _ = Input::of(expr).and_then(|it| other_uses.get_mut(&it)).map(|uses| *uses += by);
    for block in parts.iter().chain([&&whole.body[..]]) {
        walk_exprs(block, &mut |expr| count(expr, 1));
        walk(block, &mut |stmt| {
            stmt.kind.for_each_result(|var| count(&Expr::Var(*var), 1));
            match &stmt.kind {
                StmtKind::Load { address, .. } | StmtKind::Store { address, .. } => count(base(address), -1),
                StmtKind::Copy { target, source, .. } => {
                    [target, source].into_iter().for_each(|it| count(base(it), -1))
                }
                _ => {}
            }
        });
    }
    other_uses.into_iter().filter(|(_, uses)| *uses == 0).map(|(input, _)| input).collect()
}
