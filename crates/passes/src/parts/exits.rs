//! Jumps that leave a part. It returns the number of one, which its caller then makes.

use crate::analysis::jumps_out;
use crate::builder::Builder;
use kilnfort_ir::*;
use std::collections::HashSet;
use std::slice;

pub struct Exits {
    /// The part's result: 0, or the place of a jump from 1.
    pub number: VarId,
    jumps: Vec<StmtKind>,
}

impl Exits {
    /// Makes the part always run to its end, by wrapping all from its first jump in a scope for the jumps to leave.
    pub fn catch(part: &mut Function) -> Option<Exits> {
        let first = part.body.iter().position(|stmt| jumps_out(slice::from_ref(stmt)))?;
        let mut exits = Exits { number: part.new_var("exit", Type::I32), jumps: Vec::new() };
        Builder::rebuild(part, |b, mut head| {
            let (label, mut body, mut inside) = (b.label(), head.split_off(first), HashSet::new());
            walk(&body, &mut |stmt| inside.extend(stmt.kind.label()));
            rewrite_stmts(&mut body, &mut |stmt, block| match stmt.kind {
                StmtKind::Break(target) | StmtKind::Continue(target) if inside.contains(&target) => block.push(stmt),
                StmtKind::Break(_) | StmtKind::Continue(_) | StmtKind::Return(_) => {
                    let record = StmtKind::set(exits.number, exits.number_of(stmt.kind));
                    block.extend([record, StmtKind::Break(label)].map(|kind| kind.at(stmt.position)));
                }
                _ => block.push(stmt),
            });
            b.extend(head);
            b.set(exits.number, Expr::i32(0));
            b.emit(StmtKind::Scope { label, body });
        });
        Some(exits)
    }

    /// What the caller does with the result, once `number` holds it.
    pub fn follow(self, number: VarId) -> impl Iterator<Item = StmtKind> {
        let taken = move |(place, jump): (i32, StmtKind)| {
            StmtKind::when(Expr::from(number).equals(Expr::i32(place)), vec![jump.into()])
        };
        (1..).zip(self.jumps).map(taken)
    }

    fn number_of(&mut self, jump: StmtKind) -> Expr {
        let place = self.jumps.iter().position(|known| *known == jump).unwrap_or(self.jumps.len());
        self.jumps.extend((place == self.jumps.len()).then_some(jump));
        Expr::i32(place as i32 + 1)
    }
}
