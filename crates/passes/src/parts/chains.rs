//! Flattens long `else if` chains, whose arms are then neighbours that a part can hold.

use crate::builder::Builder;
use kilnfort_ir::*;
use std::iter::successors;
use std::mem;

const FEWEST_ARMS: usize = 4;

pub fn flatten(function: &mut Function) {
    Builder::rebuild(function, |b, mut body| {
        walk_mut(&mut body, &mut |stmt| {
            if successors(Some(&*stmt), |arm| next_arm(arm)).nth(FEWEST_ARMS - 1).is_some() {
                let (label, first) = (b.label(), mem::replace(&mut stmt.kind, StmtKind::Trap).at(stmt.position));
                stmt.kind = StmtKind::Scope { label, body: arms_in_a_row(first, label) };
            }
        });
        b.extend(body);
    });
}

fn next_arm(arm: &Stmt) -> Option<&Stmt> {
    let StmtKind::If { otherwise, .. } = &arm.kind else { return None };
    otherwise.last().filter(|last| matches!(last.kind, StmtKind::If { .. }))
}

/// Each arm ends by leaving `label`, and what was its `else` follows it.
fn arms_in_a_row(first: Stmt, label: Label) -> Block {
    let mut row = vec![first];
    while let Some(Stmt { kind: StmtKind::If { then, otherwise, .. }, position }) = row.last_mut()
        && !otherwise.is_empty()
    {
        if falls_through(then) {
            then.push(StmtKind::Break(label).at(*position));
        }
        let rest = mem::take(otherwise);
        row.extend(rest);
    }
    row
}
